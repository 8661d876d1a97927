package redis

// matches takes a pattern as Redis does: by bytes, with *, ?, [a-z], [^a] and \. It goes back
// only to the last star, so its time is at most the product of the two lengths.
func matches(pattern, text string) bool {
	var afterStar, retry string
	starred := false
	for {
		if pattern != "" && pattern[0] == '*' {
			pattern = pattern[1:]
			afterStar, retry, starred = pattern, text, true
			continue
		}
		if text == "" || starred && afterStar == "" {
			return pattern == ""
		}
		if rest, matched := matchByte(pattern, text[0]); matched {
			pattern, text = rest, text[1:]
		} else if starred {
			retry = retry[1:]
			pattern, text = afterStar, retry
		} else {
			return false
		}
	}
}

// matchByte tries a pattern's first element, and returns the others.
func matchByte(pattern string, b byte) (rest string, matched bool) {
	switch {
	case pattern == "":
		return "", false
	case pattern[0] == '?':
		return pattern[1:], true
	case pattern[0] == '[':
		return matchClass(pattern[1:], b)
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[2:], pattern[1] == b
	}
	return pattern[1:], pattern[0] == b
}

func matchClass(class string, b byte) (rest string, matched bool) {
	negated := class != "" && class[0] == '^'
	if negated {
		class = class[1:]
	}
	for class != "" {
		switch {
		case class[0] == '\\' && len(class) > 1:
			matched, class = matched || class[1] == b, class[2:]
		case class[0] == ']':
			return class[1:], matched != negated
		case len(class) > 2 && class[1] == '-':
			matched, class = matched || min(class[0], class[2]) <= b && b <= max(class[0], class[2]), class[3:]
		default:
			matched, class = matched || class[0] == b, class[1:]
		}
	}
	return "", matched != negated
}

package differential

import (
	"fmt"
	"regexp"
	"slices"
)

var madeUpName = regexp.MustCompile(`(amq\.gen-|amq\.ctag-|amq\.rabbitmq\.reply-to\.)[\w.+/=-]{16,}`)

// names has, for each prefix, the names that a broker made up, in order.
type names map[string][]string

// hide replaces each made-up name with its prefix and its number.
func (n names) hide(text string) string {
	return madeUpName.ReplaceAllStringFunc(text, func(name string) string {
		prefix := madeUpName.FindStringSubmatch(name)[1]
		if !slices.Contains(n[prefix], name) {
			n[prefix] = append(n[prefix], name)
		}
		return fmt.Sprint(prefix, slices.Index(n[prefix], name)+1)
	})
}

// reveal undoes hide for a whole name.
func (n names) reveal(text string) string {
	for prefix, known := range n {
		for i, name := range known {
			if text == fmt.Sprint(prefix, i+1) {
				return name
			}
		}
	}
	return text
}

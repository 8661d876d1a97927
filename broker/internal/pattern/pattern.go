// Package pattern matches names against the regular expressions of permissions
// and policies. They are unanchored and may look ahead, so a match may backtrack
// at length: hold no lock that others need.
package pattern

import (
	"errors"
	"fmt"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	maxSourceBytes = 16 << 10
	matchTimeout   = 100 * time.Millisecond
)

// Pattern is safe for concurrent use.
type Pattern struct{ compiled *regexp2.Regexp }

// Compile returns an error that is fit to show to whoever wrote the pattern.
func Compile(source string) (Pattern, error) {
	if len(source) > maxSourceBytes {
		return Pattern{}, fmt.Errorf("it has %d bytes, and the limit is %d", len(source), maxSourceBytes)
	}
	// The option adds PCRE's (?P<name>) and [[:alpha:]], and keeps \d and \w to ASCII.
	compiled, err := regexp2.Compile(source, regexp2.RE2)
	if err != nil {
		return Pattern{}, err
	}
	compiled.MatchTimeout = matchTimeout
	return Pattern{compiled}, nil
}

// Quote returns a pattern that matches text itself.
func Quote(text string) string { return regexp2.Escape(text) }

// Match fails if it takes too long.
func (p Pattern) Match(name string) (bool, error) {
	matched, err := p.compiled.MatchString(name)
	if errors.Is(err, regexp2.ErrMatchTimeout) { // a stalled machine looks the same, but not twice
		matched, err = p.compiled.MatchString(name)
	}
	if err != nil {
		return false, fmt.Errorf("the pattern backtracks too much on %q (%w): simplify it", name, err)
	}
	return matched, nil
}

package wan

import (
	"fmt"
	"testing"
)

func TestLinksBeyondTheLimitDisplaceNoneThatRuns(t *testing.T) {
	next := make([]plan, maxLinks+2)
	for i := range next {
		next[i].name = fmt.Sprint(i)
	}
	last := next[len(next)-1]
	next[0].paused = true
	(&Supervisor{runners: map[key]*runner{last.key: {plan: last}}}).enforceLimit(next)
	for i, p := range next {
		if (p.invalid != "") != (i == maxLinks) {
			t.Errorf("link %d has the flaw %q", i, p.invalid)
		}
	}
}

package throttle

import (
	"fmt"
	"net/netip"
	"testing"
	"time"
)

func TestGuessesAreSlowedAndNobodyIsLockedOut(t *testing.T) {
	throttle, now := New(), time.Unix(1e9, 0)
	admitted := func(from, user, password string) bool {
		succeeded, wait := throttle.Admit(now, netip.MustParseAddr(from), user, password)
		if wait == 0 && password == "right" {
			succeeded()
		}
		return wait == 0
	}
	count := func(try func(i int) bool) (passed int) {
		for i := range 100 {
			if try(i) {
				passed++
			}
		}
		return passed
	}
	want := func(what string, got, want int) {
		t.Helper()
		if got != want {
			t.Errorf("%s: %d of 100 were admitted, want %d", what, got, want)
		}
	}
	right := func(from, user string) int { return count(func(int) bool { return admitted(from, user, "right") }) }

	want("beside an old password", count(func(int) bool { return admitted("10.0.0.1", "ann", "old") && admitted("10.0.0.1", "ann", "right") }), 100)
	want("guesses from one subnet", count(func(i int) bool { return admitted(fmt.Sprint("fd00::", i), "ann", fmt.Sprint(i)) }), 10)
	want("the right guess, too late", right("fd00::1", "ann"), 0)
	want("the same user elsewhere", right("10.0.0.2", "ann"), 100)
	want("guesses at many names", count(func(i int) bool { return admitted("10.0.0.2", fmt.Sprint(i), "x") }), 60)
	want("a name that has logged in from there", right("10.0.0.2", "ann"), 100)
	now = now.Add(5 * time.Second)
	want("guesses after a wait", count(func(i int) bool { return admitted("fd00::1", "ann", fmt.Sprint("more", i)) }), 1)

	for i := range 5 * maxRemembered {
		admitted(fmt.Sprintf("10.1.%d.%d", i>>8, i&255), "ann", "x")
	}
	if kept := len(throttle.names.young) + len(throttle.names.old); kept > 2*maxRemembered {
		t.Errorf("it remembers %d", kept)
	}
}

package beetle

import (
	"math"
	"testing"
	"time"
)

func TestTheEdgesOfTheDecisionTable(t *testing.T) {
	now := time.Unix(1000, 0)
	for s, want := range map[state]verdict{
		{hasTimeout: true, delay: 1001}:                verdictWait,
		{hasTimeout: true, delay: 1000}:                verdictContend,
		{hasTimeout: true, timeout: 990}:               verdictWait,
		{hasTimeout: true, timeout: 989}:               verdictContend,
		{hasTimeout: true, timeout: 990, attempts: 3}:  verdictWait,
		{hasTimeout: true, attempts: 3}:                verdictGiveUp,
		{hasTimeout: true, attempts: 2, exceptions: 1}: verdictContend,
		{hasTimeout: true, attempts: 2, exceptions: 2}: verdictGiveUp,
		{completed: true, delay: 1001}:                 verdictDone,
	} {
		if got := judge(s, Options{Attempts: 3, Errors: 2}, now); got != want {
			t.Errorf("%+v: got verdict %d, want %d", s, got, want)
		}
	}
}

func TestBackoff(t *testing.T) {
	for _, test := range []struct {
		maxDelay time.Duration
		attempts int64
		want     time.Duration
	}{{0, 3, 10}, {19, 3, 10}, {20, 1, 20}, {100, 1, 20}, {100, 3, 80}, {100, 4, 100}, {math.MaxInt64, 200, math.MaxInt64}} {
		if got := (Options{Delay: 10, MaxDelay: test.maxDelay}).delayAfter(test.attempts); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

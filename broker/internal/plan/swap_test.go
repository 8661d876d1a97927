package plan_test

import (
	"testing"

	"github.com/warrenmq/warren/broker/internal/plan"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

func TestALateSwapLetsInNoNodeThatMayHaveThrownItsCopyAway(t *testing.T) {
	a, b := replicate.Member{Node: "a"}, replicate.Member{Node: "b"}
	heldBy := func(m store.Mirrored, holders ...string) store.Mirrored {
		next := m
		next.Holders = holders
		return plan.Amended(m, next)
	}
	listed := store.Mirrored{Record: replicate.Record{Serial: 1, Epoch: 1, Primary: a, InSync: replicate.Set{a}}, Holders: []string{"a", "b"}}
	unlisted := heldBy(listed, "a")
	relisted := heldBy(unlisted, "a", "b")
	for name, c := range map[string]struct {
		asked, lands store.Mirrored
		enters       bool
	}{
		"listed throughout":            {listed, listed, true},
		"unlisted throughout":          {unlisted, unlisted, false},
		"unlisted meanwhile":           {listed, relisted, false},
		"unlisted when it was offered": {unlisted, relisted, false},
	} {
		next := c.asked.Record
		next.Serial, next.InSync = next.Serial+1, replicate.Set{a, b}
		got := plan.Swapped(c.lands, c.asked.Record, next).Record
		if got.InSync.Has(b) != c.enters || got.Serial == c.asked.Record.Serial {
			t.Errorf("%s: the record is %+v", name, got)
		}
	}
}

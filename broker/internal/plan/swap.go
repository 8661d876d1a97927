package plan

import (
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// Swapped returns an account after its master's compare-and-swap. Only a holder may enter the set.
func Swapped(m store.Mirrored, old, next replicate.Record) store.Mirrored {
	stranger := func(member replicate.Member) bool {
		return !old.InSync.Has(member) && !slices.Contains(m.Holders, member.Node)
	}
	switch {
	case m.Record.Serial != old.Serial || m.Record.Epoch != old.Epoch:
	case slices.ContainsFunc(next.InSync, stranger): // only a change shows the master that it has failed
		m.Record.Serial++
	default:
		m.Record = next
	}
	return m
}

// Amended returns what is to be committed in place of old. A change of holders fails
// any swap on its way, which might let in a node that has since thrown its copy away.
func Amended(old, next store.Mirrored) store.Mirrored {
	if next.Record.Serial == old.Record.Serial && !slices.Equal(old.Holders, next.Holders) {
		next.Record.Serial++
	}
	return next
}

package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
)

// Clone returns a picture whose load can be changed on trial.
func (c *Cluster) Clone() *Cluster {
	clone := *c
	clone.Nodes, clone.masters, clone.copies = slices.Clone(c.Nodes), maps.Clone(c.masters), maps.Clone(c.copies)
	return &clone
}

// Foresee returns the master and the nodes that a wish to be mirrored would end on, and counts
// that load in place of the present one. The account is nil for a queue that is on home.
func (c *Cluster) Foresee(account *store.Mirrored, w Wish) (master string, nodes []string) {
	var m store.Mirrored
	if account != nil {
		m = *account
		c.Count(m, -1)
	} else {
		m = c.Lift(w)
	}
	nodes = c.desired(m, w)
	stays := filter([]string{m.Wanted, m.Record.Primary.Node}, among(nodes))
	master = cmp.Or(append(stays, c.leastBusy(nodes), m.Record.Primary.Node)...)
	c.Count(store.Mirrored{Wanted: master, Holders: nodes}, +1)
	return master, nodes
}

package plan

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// Found places a new queue that a client of the given node has declared. It
// reports false if no node could be its master just now.
func (c *Cluster) Found(w Wish, client string) (store.Mirrored, bool) {
	master := c.Node(c.locate(w, client))
	if master.Presence != Up {
		return store.Mirrored{}, false
	}
	m := c.first(store.Founding, master, replicate.Set{master.Member})
	m.Reason = "the queue was declared"
	desired := c.desired(m, w)
	m.Holders, m.MinCopies = distinct([]string{master.Node}, desired), c.minCopies(w, len(desired))
	for _, name := range m.Holders[1:] { // an empty log lacks nothing
		if n := c.Node(name); c.current(n) {
			m.Record.InSync = append(m.Record.InSync, n.Member)
		}
	}
	m.Record.MinCopies = min(m.MinCopies, len(m.Record.InSync))
	return m, true
}

func (c *Cluster) locate(w Wish, client string) string {
	fit := c.names(func(n Node) bool { return c.mayLead(n) && w.Allows(n.Node) })
	if len(fit) == 0 {
		return client
	}
	switch cmp.Or(w.Locator, c.Locator) {
	case "random":
		return fit[c.Random(len(fit))]
	case "min-masters", "balanced", "least-leaders":
	default:
		if slices.Contains(fit, client) {
			return client
		}
	}
	return c.leastBusy(fit)
}

// Lift makes the volume that a queue is to move to from home. It starts on home's
// in-sync set, so that the queue has no fewer copies on the way.
func (c *Cluster) Lift(w Wish) store.Mirrored {
	primary := c.Node(c.Home.Primary.Node)
	m := c.first(store.Filling, primary, c.Home.InSync)
	m.Reason = "a policy mirrors the queue"
	if located := c.locate(w, primary.Node); located != primary.Node && w.Allows(located) {
		m.Wanted = located
	}
	desired := c.desired(m, w)
	for _, member := range c.Home.InSync {
		m.Holders = append(m.Holders, member.Node)
	}
	m.Holders, m.MinCopies = distinct(m.Holders, desired), c.minCopies(w, len(desired))
	m.Record.MinCopies = c.Home.MinCopies
	return m
}

// Covers reports whether a volume that is being filled has as many copies as its queue starts or ends with.
// It may have dropped a member that was slow to open its own. first is the set that it began with.
func (c *Cluster) Covers(m store.Mirrored, w Wish, first replicate.Set) bool {
	return len(c.inSync(m)) >= min(len(first), len(c.names(c.current)), c.Copies(w))
}

func (c *Cluster) first(stage store.MirrorStage, master Node, set replicate.Set) store.Mirrored {
	record := replicate.Record{Serial: 1, Epoch: c.epochAfter(0), Primary: master.Member, InSync: slices.Clone(set)}
	return store.Mirrored{Stage: stage, Record: record, Life: master.Life}
}

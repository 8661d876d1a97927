package plan_test

import (
	"slices"

	"github.com/warrenmq/warren/broker/internal/plan"
	"github.com/warrenmq/warren/broker/internal/store"
)

// check holds after every step.
func (w *world) check() {
	m := w.account
	if !w.mirrored() {
		return
	}
	for _, member := range m.Record.InSync {
		var log []int
		n := w.holder(member)
		if n.has(m.Volume) {
			log = n.copy.log
		}
		if !n.forgotten && (len(log) < len(w.confirmed) || !slices.Equal(log[:len(w.confirmed)], w.confirmed)) {
			w.fail("%s is in the set with %v, and %v are confirmed", n.Node, log, w.confirmed)
		}
	}
	if life, led := w.lives[m.Record.Epoch]; m.Life != 0 && led && life != m.Life {
		w.fail("epoch %d has two masters", m.Record.Epoch)
	} else if m.Life != 0 {
		w.lives[m.Record.Epoch] = m.Life
	}
	listed := slices.Sorted(slices.Values(slices.Concat(m.Holders, m.Waiting)))
	if !m.Record.InSync.Has(m.Record.Primary) || !slices.Contains(m.Holders, m.Record.Primary.Node) || len(slices.Compact(listed)) != len(m.Holders)+len(m.Waiting) {
		w.fail("the account makes no sense: %+v", m)
	}
}

func (w *world) checkDecision(c *plan.Cluster, next store.Mirrored) {
	old := w.account
	if next.Record.ForcedAt != old.Record.ForcedAt {
		stopped := c.Node(old.Record.Primary.Node).Stopping
		inSync := w.find(func(n *node) bool { return n.heard && old.Record.InSync.Has(n.Member) })
		asked := inSync == nil && !w.maintenance && (stopped && w.wish.ForceOnShutdown || !stopped && w.wish.ForceOnFailure)
		if !asked && old.Record.Epoch>>32 == w.home.ForcedAt {
			w.fail("%s is forced, though nobody has asked for that", next.Record.Primary.Node)
		}
		return
	}
	if next.Life != 0 && next.Record.Epoch>>32 != w.home.ForcedAt {
		w.fail("epoch %d goes on although home was forced", next.Record.Epoch)
	}
	copies := func(m store.Mirrored) int {
		return len(w.find(func(n *node) bool {
			return c.Node(n.Node).Presence == plan.Up && m.Record.InSync.Has(n.Member) && slices.Contains(m.Holders, n.Node)
		}))
	}
	if w.wish.Mode == "" && copies(next) < copies(old) || copies(next) < min(copies(old), w.copiesWished()) {
		w.fail("%v keep %d copies of %d, and %+v asks for more", next.Holders, copies(next), copies(old), w.wish)
	}
	if len(next.Waiting) < len(old.Waiting) && len(w.find(func(n *node) bool { return n.heard && !n.attends && old.Record.InSync.Has(n.Member) })) > 0 {
		w.fail("%v wait no more, though a member may be about to answer", old.Waiting)
	}
}

func (w *world) allowed() []*node { return w.find(func(n *node) bool { return w.wish.Allows(n.Node) }) }

func (w *world) copiesWished() int {
	if w.wish.Mode == "exactly" {
		return min(w.wish.Count, len(w.allowed()))
	}
	return len(w.allowed())
}

// unmet says how the queue is not where a cluster with no faults should have it.
func (w *world) unmet() string {
	m := w.account
	master := w.holder(m.Record.Primary)
	fit := w.find(func(n *node) bool { return w.wish.Allows(n.Node) && !n.standby })
	switch {
	case w.mirrored() != (w.wish.Mode != ""):
		return "it has not moved"
	case !w.mirrored():
		return ""
	case master.term == nil || m.Stage != store.Serving || m.Wanted != "" || m.Successor != "":
		return "it has no master that stays"
	case len(w.allowed()) == 0: // so it stays where it is
		return ""
	case len(m.Holders) != len(m.Record.InSync) || !w.replicate(master):
		return "its holders are not its set"
	case len(fit) > 0 && !slices.Contains(fit, master):
		return "its master is on the wrong node"
	case len(m.Holders)+len(m.Waiting) != w.copiesWished() && len(fit) > 0:
		return "it has the wrong number of copies"
	case len(m.Waiting) > 0 && !w.wish.Manual && !m.Cancelled:
		return "mirrors wait"
	case m.Record.MinCopies != m.MinCopies:
		return "it is short of min_copies"
	case slices.ContainsFunc(m.Holders, func(name string) bool { return !w.wish.Allows(name) && name != master.Node }):
		return "it is on a node that is not listed"
	}
	return ""
}

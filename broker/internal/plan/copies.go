package plan

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
)

// place takes one step towards the wish. It adds copies before it removes any, and moves the master last.
func (c *Cluster) place(m store.Mirrored, w Wish) store.Mirrored {
	master, members := m.Record.Primary.Node, c.inSync(m)
	if w.Mode == "" {
		return c.bringHome(m, members)
	}
	if wanted := c.Node(m.Wanted); m.Wanted == master || wanted.Presence == Down || wanted.Yields || !w.Allows(m.Wanted) {
		m.Wanted = ""
	}
	if m.Wanted == "" && c.Node(master).Yields {
		m.Wanted = cmp.Or(c.leastBusy(filter(members, w.Allows)), c.leastBusy(c.names(func(n Node) bool { return w.Allows(n.Node) })))
	}
	desired := c.desired(m, w)
	complete := len(filter(desired, among(members))) == len(desired)
	migrating := m.Wanted != "" || len(filter(members, among(desired))) < len(members)
	m.MinCopies = c.minCopies(w, len(desired))
	short := len(members) < max(m.MinCopies, m.Record.MinCopies)
	m = c.assign(m, desired, complete, !migrating && !short, w.Manual)

	m.Successor, m.Homeward = "", false
	if slices.Contains(members, m.Wanted) && c.mayLead(c.Node(m.Wanted)) {
		m.Successor = m.Wanted
	} else if m.Wanted == "" && complete && !slices.Contains(desired, master) {
		m.Successor = c.leastBusy(desired)
	}
	return m
}

// assign says who keeps a copy, and who waits for one.
func (c *Cluster) assign(m store.Mirrored, desired []string, complete, mayWait, manual bool) store.Mirrored {
	m.Holders = distinct(m.Holders, c.inSync(m)) // one that was on its way out may be needed after all
	m.Waiting = filter(desired, func(name string) bool {
		return mayWait && !slices.Contains(m.Holders, name) && (manual || m.Cancelled && slices.Contains(m.Waiting, name))
	})
	m.Cancelled = m.Cancelled && len(m.Waiting) > 0
	kept := filter(m.Holders, func(name string) bool {
		n := c.Node(name)
		// One that is away may come back sooner than its replacement is ready.
		spare := n.Node != "" && !complete && (n.Presence != Up || m.Record.InSync.Has(n.Member))
		return spare || name == m.Record.Primary.Node || slices.Contains(desired, name)
	})
	m.Holders = distinct(kept, filter(desired, func(name string) bool { return !slices.Contains(m.Waiting, name) }))
	return m
}

// desired lists the nodes that are to hold the queue in the end.
func (c *Cluster) desired(m store.Mirrored, w Wish) []string {
	allowed := c.names(func(n Node) bool { return w.Allows(n.Node) })
	if len(allowed) == 0 {
		return distinct([]string{m.Record.Primary.Node}, filter(m.Holders, func(name string) bool { return c.Node(name).Node != "" }))
	}
	if w.Mode != "exactly" {
		return allowed
	}
	var members []string
	for _, member := range m.Record.InSync {
		members = append(members, member.Node)
	}
	slices.SortStableFunc(allowed, func(a, b string) int { return cmp.Compare(c.copies[a], c.copies[b]) })
	// Of more copies than it needs, a queue keeps those on the least loaded nodes.
	kept := filter(filter(allowed, among(members)), among(m.Holders))
	ranked := filter(distinct([]string{m.Wanted, m.Record.Primary.Node}, kept, members, m.Holders, m.Waiting, allowed), among(allowed))
	present := filter(ranked, func(name string) bool { return c.Node(name).Presence != Down })
	ranked = distinct(present, ranked)
	return ranked[:min(w.Count, len(ranked))]
}

// bringHome makes home's primary the master, since only a node that leads both volumes can move a queue.
func (c *Cluster) bringHome(m store.Mirrored, members []string) store.Mirrored {
	primary := c.Node(c.Home.Primary.Node)
	m.Holders, m.Waiting, m.Cancelled = distinct(m.Holders, members, []string{c.Home.Primary.Node}), nil, false
	// A volume that cannot commit cannot be left either.
	if m.MinCopies = min(m.MinCopies, c.Home.MinCopies); len(members) < m.MinCopies {
		m.Holders = distinct(m.Holders, c.names(c.current))
	}
	m.Wanted, m.Successor, m.Homeward = "", "", m.Life == primary.Life
	if !m.Homeward && slices.Contains(members, primary.Node) {
		m.Successor = primary.Node
	}
	return m
}

// Copies returns how many nodes a wish ends on.
func (c *Cluster) Copies(w Wish) int {
	return len(c.desired(store.Mirrored{Record: c.Home}, w))
}

// Rebalance returns a better master for a volume that has been counted, or none. It
// takes a node that is not in sync only if anywhere is set.
func (c *Cluster) Rebalance(m store.Mirrored, w Wish, anywhere bool) string {
	candidates := c.inSync(m)
	if anywhere {
		candidates = c.names(func(Node) bool { return true })
	}
	best := c.leastBusy(filter(candidates, w.Allows))
	if best == "" || c.masters[best]+1 >= c.masters[cmp.Or(m.Wanted, m.Successor, m.Record.Primary.Node)] {
		return ""
	}
	return best
}

// CancelSync makes the mirrors that are catching up wait. It reports false if they may not.
func (c *Cluster) CancelSync(m store.Mirrored, w Wish) (store.Mirrored, bool) {
	members := c.inSync(m)
	copying := filter(m.Holders, func(name string) bool { return c.Node(name).Presence == Up && !slices.Contains(members, name) })
	if len(copying) == 0 {
		return m, true
	} else if c.vacancy(m) != "" || w.Mode == "" { // theirs may be the only copies left, or the way home
		return m, false
	}
	m.Holders = filter(m.Holders, func(name string) bool { return !slices.Contains(copying, name) })
	m.Waiting, m.Cancelled = distinct(m.Waiting, copying), true
	m = c.place(m, w)
	return m, len(filter(copying, among(m.Holders))) == 0
}

// Migrating reports whether a queue is to leave a node that has it, and every node that it needs for that is there.
func (c *Cluster) Migrating(m store.Mirrored, w Wish) bool {
	desired, members := c.desired(m, w), c.inSync(m)
	blocked := slices.ContainsFunc(desired, func(name string) bool { return c.Node(name).Presence == Down })
	return !blocked && len(filter(members, among(desired))) < len(members)
}

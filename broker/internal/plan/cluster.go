// Package plan decides which nodes hold each mirrored queue, and which is its
// master. It reads no clock and does no I/O. Home's primary commits what it
// returns, so one log orders every decision and every change of an in-sync set.
//
// A wrong decision costs time and never a message: unless it is forced, a master
// is a member of the in-sync set, and only a master takes a member out of that.
package plan

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// Presence is what home's primary knows of a node.
type Presence uint8

const (
	// Awaited is a node that may be about to answer. Nothing is taken from it or given to it.
	Awaited Presence = iota
	Up
	Down
)

// Node is a node that may hold copies. Its Disk and its Life are known only if it is Up.
type Node struct {
	replicate.Member
	Life     store.Life
	Presence Presence
	// Yields is set if it is to be no queue's master, and Stopping if that is because it was told to stop.
	Yields, Stopping bool
}

// Cluster is what the decisions rest on.
type Cluster struct {
	Nodes []Node
	// Home is the record of the home volume.
	Home replicate.Record
	// MinCopies is the setting, or zero for the default.
	MinCopies   int
	Locator     string
	Maintenance bool
	// Random returns a number below n.
	Random func(n int) int

	masters, copies map[string]int
}

// Count adds a volume to the load of its nodes, or with a sign of -1 takes it off.
func (c *Cluster) Count(m store.Mirrored, sign int) {
	if c.masters == nil {
		c.masters, c.copies = map[string]int{}, map[string]int{}
	}
	c.masters[cmp.Or(m.Wanted, m.Successor, m.Record.Primary.Node)] += sign
	for _, node := range slices.Concat(m.Holders, m.Waiting) {
		c.copies[node] += sign
	}
}

// Node returns one that is Down for a name that is not in the cluster.
func (c *Cluster) Node(name string) Node {
	for _, n := range c.Nodes {
		if n.Node == name {
			return n
		}
	}
	return Node{Presence: Down}
}

// Awaiting reports whether any node is Awaited.
func (c *Cluster) Awaiting() bool {
	return slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Presence == Awaited })
}

func (c *Cluster) names(which func(Node) bool) (names []string) {
	for _, n := range c.Nodes {
		if which(n) {
			names = append(names, n.Node)
		}
	}
	return names
}

// current reports whether a node learns of decisions at once, which one that is catching up on home does not.
func (c *Cluster) current(n Node) bool { return n.Presence == Up && c.Home.InSync.Has(n.Member) }

func (c *Cluster) mayLead(n Node) bool { return c.current(n) && !n.Yields }

// inSync lists the members that are up, by seniority.
func (c *Cluster) inSync(m store.Mirrored) (nodes []string) {
	for _, member := range m.Record.InSync {
		if n := c.Node(member.Node); n.Presence == Up && n.Member == member {
			nodes = append(nodes, member.Node)
		}
	}
	return nodes
}

// leastBusy returns the one with the fewest masters among those that may lead, or none.
func (c *Cluster) leastBusy(among []string) (best string) {
	for _, name := range among {
		if c.mayLead(c.Node(name)) && (best == "" || c.masters[name] < c.masters[best]) {
			best = name
		}
	}
	return best
}

// minCopies is rule 6.
func (c *Cluster) minCopies(w Wish, replicas int) int {
	allowed := len(c.names(func(n Node) bool { return w.Allows(n.Node) }))
	return max(1, min(cmp.Or(c.MinCopies, (allowed+1)/2), replicas))
}

func distinct(lists ...[]string) (all []string) {
	for _, name := range slices.Concat(lists...) {
		if name != "" && !slices.Contains(all, name) {
			all = append(all, name)
		}
	}
	return all
}

func filter(names []string, keep func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !keep(name) })
}

func among(names []string) func(string) bool {
	return func(name string) bool { return slices.Contains(names, name) }
}

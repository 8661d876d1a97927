package sim

import "slices"

// This file times faults as chance seldom would, starting from a healed cluster.

// someReplica is for a cluster that has a primary.
func (c *Cluster) someReplica() *Node {
	return pick(c.random, slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n == c.primary() }))
}

// untilCommit stops at the very step that commits a block, which only the primary then knows of.
func (c *Cluster) untilCommit() {
	for before, ticks := c.Committed(), 0; c.Committed() == before; {
		if c.step() {
			continue
		}
		if ticks++; ticks > int(maxWait/tick) {
			c.Fatalf("waited %s for a commit", maxWait)
		}
		c.redial()
		for _, n := range c.Nodes {
			n.tick()
		}
	}
}

// bringBackAStaleTail rolls a disk back to a log that is longer than the committed one, and older.
func (c *Cluster) bringBackAStaleTail() {
	old, successor := c.primary(), c.someReplica()
	old.Partition(c.Nodes...)
	for range 1 + c.random.IntN(4) {
		old.Propose(20)
	}
	c.Settle()
	rollBack := old.Snapshot()
	old.Crash()
	old.Reconnect(c.Nodes...)
	successor.TakeOver(true)
	c.Store.Delays = true // so the successor opens its epoch, and cannot commit without the old primary
	c.Run(2 * c.Silence)
	c.Store.Delays = false
	old.Start()
	c.untilCommit()
	for _, n := range c.Nodes {
		n.LosePower()
	}
	rollBack()
}

// outliveAReplica demands commits while a fault lasts, as far as min_copies allows.
func (c *Cluster) outliveAReplica() {
	primary, victim := c.primary(), c.someReplica()
	primary.SetMinCopies(len(c.Nodes) - 1)
	if c.MayRest {
		c.Run(2 * c.Stall)
	}
	pick(c.random, []func(){victim.Crash, func() { victim.Partition(c.Nodes...) }, func() { victim.WritesHang = true }})()
	last, barrier := primary.Propose(1), primary.Barrier()
	c.Await("a commit without "+victim.Node, func() bool { return barrier.Reached && c.Committed() >= last })
}

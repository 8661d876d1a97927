package sim

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// churn runs so many ticks of work and faults, extra ones too. Each call draws its own
// mix, since some bugs need one kind of fault to be frequent and another to be absent.
func (c *Cluster) churn(ticks int, extra ...func(*Node)) {
	var mix []func(*Node)
	for _, fault := range append(c.faults(), extra...) {
		for range c.random.IntN(4) {
			mix = append(mix, fault)
		}
	}
	mix = append(mix, c.takeOver, (*Node).Start)
	calm, idleness := 2<<c.random.IntN(5), pick(c.random, []int{2, 2, 8, 64})

	for range ticks {
		if c.oneIn(2) {
			c.redial()
		}
		for _, n := range c.Nodes {
			if c.oneIn(calm) {
				pick(c.random, mix)(pick(c.random, c.Nodes))
				c.checkMembers()
			}
			c.work(n, idleness)
			for steps := c.random.IntN(24); steps > 0 && c.step(); {
				steps--
			}
		}
	}
}

func (c *Cluster) oneIn(n int) bool { return c.random.IntN(n) == 0 }

// work writes rarely at times, so that a barrier has only its round to wait for.
func (c *Cluster) work(n *Node, idleness int) {
	n.tick()
	if !n.Up() && c.oneIn(8) {
		n.Start()
	}
	if c.primary() == nil && c.oneIn(6) {
		c.takeOver(n)
	}
	if c.App == nil && n.Progress().Serving && c.oneIn(idleness) {
		n.Propose(1 + c.random.IntN(80))
	}
	if n.Progress().Serving && c.oneIn(3) {
		n.Barrier()
	}
	if c.App == nil && c.oneIn(4) {
		n.Replay()
	}
}

// faults that last are lifted more often than they are set, or little would commit.
func (c *Cluster) faults() []func(*Node) {
	return []func(*Node){
		c.takeOver,
		c.takeOverUnseen,
		c.tellOfSomeRecord,
		c.breakSomeLink,
		c.trimSomewhere,
		c.readSomewhere,
		func(n *Node) { n.SetMinCopies(c.fewestCopies + c.random.IntN(len(c.Nodes)+1-c.fewestCopies)) },
		(*Node).Crash,
		(*Node).LosePower,
		func(n *Node) { n.dir.FailAfter(c.random.IntN(8)) },
		func(n *Node) { n.WritesHang = c.oneIn(3) },
		func(n *Node) { n.ReadsHang, n.pacedLoadsHang = c.oneIn(3), c.SharesRates && c.oneIn(2) },
		func(n *Node) { n.block(c.Nodes, c.oneIn(3)) },
		func(n *Node) { n.block([]*Node{pick(c.random, c.Nodes)}, c.oneIn(3)) },
		func(n *Node) { c.network.blocked[[2]*Node{n, pick(c.random, c.Nodes)}] = c.oneIn(3) },
		func(n *Node) { n.Relink(pick(c.random, c.Nodes)) },
		func(*Node) { c.Store.Delays = c.oneIn(3) },
		func(*Node) { c.Store.LosesAnswers = c.oneIn(3) },
	}
}

func (c *Cluster) takeOver(n *Node) {
	if n.Up() && c.Store.Record.InSync.Has(n.Member) {
		n.TakeOver(c.oneIn(3))
	}
}

// takeOverUnseen freezes the primary while n takes over, and asks it for a barrier as it thaws.
func (c *Cluster) takeOverUnseen(n *Node) {
	if old := c.primary(); old != nil && old != n {
		old.Partition(c.Nodes...)
		c.takeOver(n)
		for range c.Silence/tick + 1 {
			n.tick()
			c.Settle()
		}
		if old.Progress().Serving {
			old.Barrier()
		}
		old.Reconnect(c.Nodes...)
	}
}

func (c *Cluster) tellOfSomeRecord(n *Node) {
	if recent := append(slices.Clone(c.Store.past[max(0, len(c.Store.past)-1):]), c.Store.Record); n.Up() {
		n.Learn(pick(c.random, recent))
	}
}

func (c *Cluster) breakSomeLink(*Node) {
	if len(c.network.ends) > 0 {
		c.network.unlink(pick(c.random, c.network.ends))
	}
}

// replaceSomeDisk loses a disk for good, unless the set is or may become just that one.
func (c *Cluster) replaceSomeDisk() {
	n := pick(c.random, c.Nodes)
	alone := protocol.Set{n.Member}
	shrinks := func(r *request) bool { return slices.Equal(r.Next.InSync, alone) }
	if !slices.Equal(c.Store.Record.InSync, alone) && !slices.ContainsFunc(c.Store.swaps, shrinks) {
		n.ReplaceDisk()
	}
}

// planRollback returns a function that puts some disk back to now. It first stops
// deposed primaries, since nothing can guard against a promise that was forgotten.
func (c *Cluster) planRollback() func() {
	rollBack := pick(c.random, c.Nodes).Snapshot()
	return func() {
		for _, n := range c.Nodes {
			if n.won != nil || n.Progress().Leading != 0 && n != c.primary() {
				n.Crash()
			}
		}
		rollBack()
	}
}

// Heal ends all faults, and demands a full set that commits. It makes a primary
// if there is none, and otherwise the cluster has to recover unaided.
func (c *Cluster) Heal() {
	c.t.Helper()
	c.note("all faults end")
	c.healing = true
	defer func() { c.healing = false }()
	clear(c.network.blocked)
	c.Store.Delays, c.Store.LosesAnswers = false, false
	for _, n := range c.Nodes {
		n.WritesHang, n.ReadsHang, n.pacedLoadsHang = false, false, false
		n.dir.FailAfter(-1)
		n.Start()
	}
	c.Settle()
	for tries := 0; c.primary() == nil; tries++ {
		if tries == 1000 {
			c.Fatalf("no member can take over")
		}
		c.takeOver(pick(c.random, c.Nodes))
		c.Settle()
	}

	primary := c.primary()
	c.Await("a primary that serves a full set", func() bool {
		set := c.Store.Record.InSync
		outside := func(n *Node) bool { return !set.Has(n.Member) }
		return primary.Progress().Serving && len(set) == len(c.Nodes) && !slices.ContainsFunc(c.Nodes, outside)
	})
	if c.App == nil {
		primary.Propose(1)
	}
	last, barrier := primary.Progress().End, primary.Barrier()
	c.Await("a commit that all know of", func() bool {
		return barrier.Reached && !slices.ContainsFunc(c.Nodes, func(n *Node) bool { return n.Progress().Committed < last })
	})
	c.Await("the wish for min_copies", func() bool { return primary.minCopies == 0 || primary.minCopies == c.Store.Record.MinCopies })
	if c.oracle.damaged {
		c.Await("all that can be mended to be", func() bool { c.Run(time.Second); return c.mended() })
	}
	if c.MayRest && !c.oracle.damaged {
		c.Await("all to rest", func() bool { return !slices.ContainsFunc(c.Nodes, func(n *Node) bool { return !n.Resting() }) })
	}
	for _, n := range c.Nodes {
		n.checkDisk()
		if status := n.Status(); len(status.Alarms) > 0 || status.Waiting != "" || status.Partial || status.Short {
			c.Fatalf("%s is not at peace: %+v", n.Node, status)
		}
	}
}

func (c *Cluster) primary() *Node {
	for _, n := range c.Nodes {
		if epoch := n.Progress().Leading; epoch != 0 && epoch == c.Store.Record.Epoch {
			return n
		}
	}
	return nil
}

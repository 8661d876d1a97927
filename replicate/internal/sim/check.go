package sim

import (
	"slices"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// Committed is the last block that any node has reported committed.
func (c *Cluster) Committed() uint64 { return uint64(len(c.oracle.committed)) }

// holds compares one block, whose CRC vouches for all before it.
func (n *Node) holds(number uint64) bool {
	return number == 0 || number <= n.Stored() && n.stored[number-1].CRC() == n.c.oracle.committed[number-1].CRC()
}

// checkMembers is the invariant: every member has every committed block on stable
// storage, but for those below a committed base.
func (c *Cluster) checkMembers() {
	record := c.Store.Record
	if len(record.InSync) < record.MinCopies || record.Epoch > 0 && !record.InSync.Has(record.Primary) {
		c.Fatalf("the record is malformed")
	}
	for _, n := range c.Nodes {
		if record.InSync.Has(n.Member) && !n.rolledBack && !c.oracle.forcing && !c.oracle.unrecoverable && !n.holds(c.Committed()) {
			c.Fatalf("%s is a member, and lacks committed block %d", n.Node, c.Committed())
		}
	}
}

// checkProgress checks what the node would tell its users now.
func (n *Node) checkProgress() {
	c, progress := n.c, n.Progress()
	if err := n.machine.Failure(); err != nil {
		c.Fatalf("%s gives up on a sound disk: %v", n.Node, err)
	}
	if progress.Committed < n.reported || progress.Committed > n.Stored() {
		c.Fatalf("%s reports commit point %d after %d, and has stored %d", n.Node, progress.Committed, n.reported, n.Stored())
	}
	if n.reported = progress.Committed; c.oracle.unrecoverable {
		return
	}
	if c.oracle.forcing && progress.Serving {
		c.oracle.forcing, c.oracle.committed = false, nil
	}
	if progress.Serving && (progress.Base.Anchor > progress.Committed || progress.Base != c.oracle.baseOf(n.stored[:progress.Base.Anchor])) {
		c.Fatalf("%s serves from the base %v, which its log does not record", n.Node, progress.Base)
	}
	displaced := !progress.Serving && progress.Committed > 0 && n.stored[progress.Committed-1].Epoch() < c.Store.Record.ForcedAt
	if displaced && !c.oracle.everCommitted[stampOf(n.stored[progress.Committed-1])] || !displaced && !n.holds(min(progress.Committed, c.Committed())) {
		c.Fatalf("%s reports a log through block %d that differs from the committed one", n.Node, progress.Committed)
	}
	if progress.Committed > c.Committed() && !displaced {
		if !progress.Serving {
			c.Fatalf("%s commits block %d without serving", n.Node, progress.Committed)
		}
		c.commit(n.stored[c.Committed():progress.Committed])
		c.checkMembers()
	}
	if progress.Serving && progress.Leading > c.oracle.served {
		if c.oracle.served = progress.Leading; progress.Committed < c.Committed() {
			c.Fatalf("%s starts to serve as of block %d, and block %d is committed", n.Node, progress.Committed, c.Committed())
		}
	}

	n.barriers = slices.DeleteFunc(n.barriers, func(b *Barrier) bool {
		b.Reached = progress.Leading == b.epoch && progress.Committed >= b.block && progress.Round >= b.round
		if b.Reached && b.stale {
			c.Fatalf("%s answers a barrier in epoch %d that was set after a later epoch had served", n.Node, b.epoch)
		}
		return b.Reached || progress.Leading != b.epoch
	})
}

// checkCut lets a committed block go only if it was given up, is set aside, or
// is in a log that the node starts afresh from.
func (n *Node) checkCut(blocks []block.Block) {
	for _, b := range blocks {
		shared := slices.ContainsFunc(n.sources, func(source block.History) bool { return source.EpochOf(b.Number()) == b.Epoch() })
		if n.c.oracle.everCommitted[stampOf(b)] && b.Number() >= n.base.First && !n.aside[stampOf(b)] && !shared && !n.rolledBack && !n.c.oracle.unrecoverable {
			n.c.Fatalf("%s cuts the committed block %d", n.Node, b.Number())
		}
	}
}

// checkPromise wants an epoch on a node's disk before another can build on it.
func (n *Node) checkPromise(sent protocol.Message) {
	if (sent.Kind == protocol.Promise || len(sent.Blocks) > 0) && n.promised < sent.Epoch {
		n.c.Fatalf("%s acts in epoch %d, and its disk has promised only %d", n.Node, sent.Epoch, n.promised)
	}
}

// Barrier is a reply that writes nothing, waiting to be sent.
type Barrier struct {
	Reached bool

	epoch, block, round uint64
	stale               bool
}

// Barrier is for a node that serves.
func (n *Node) Barrier() *Barrier {
	progress := n.Progress()
	b := &Barrier{epoch: progress.Leading, block: progress.End, stale: n.c.oracle.served > progress.Leading}
	b.round = n.machine.RequestRound()
	n.barriers = append(n.barriers, b)
	n.act()
	return b
}

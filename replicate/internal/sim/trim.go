package sim

import "github.com/warrenmq/warren/replicate/internal/block"

// ProposeTrim appends a block that gives up those below first, as a store would.
func (n *Node) ProposeTrim(first uint64) block.Base {
	base := block.Base{First: first, Anchor: n.Propose(20)}
	n.recordTrim(base)
	return base
}

func (n *Node) recordTrim(base block.Base) {
	n.c.oracle.trims[stamp{base.Anchor, n.Progress().Leading}] = base
	n.note("writes the trim %v", base)
}

// Replay applies the last trim that the node knows to be committed.
func (n *Node) Replay() {
	if n.Up() {
		n.machine.Trim(n.c.oracle.baseOf(n.stored[:n.Progress().Committed]), nil)
		n.act()
	}
}

func (c *Cluster) trimSomewhere(*Node) {
	if n := c.primary(); n != nil && n.Progress().Serving && c.App == nil {
		oldest, progress := c.oracle.baseOf(n.stored).First, n.Progress()
		if progress.End == n.Stored() { // or a later trim may be on its way
			n.ProposeTrim(oldest + c.random.Uint64N(progress.End+2-oldest))
		}
	}
}

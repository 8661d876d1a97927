package sim

import (
	"bytes"
	"errors"
	"slices"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/journal"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// Need tells the machine that a reader has met a bad block.
func (n *Node) Need(number uint64) {
	n.machine.Need(number)
	n.act()
}

// Readable reports whether the disk gives a stored block back.
func (n *Node) Readable(number uint64) bool {
	stretch, err := n.local.Journal.Scrub(number, 1)
	if err != nil && !errors.Is(err, journal.ErrTrimmed) {
		n.c.Fatalf("%s cannot read block %d: %v", n.Node, number, err)
	}
	if len(stretch.Blocks) > 0 && !bytes.Equal(stretch.Blocks[0], n.stored[number-1]) {
		n.c.Fatalf("%s reads a block %d that it has not stored", n.Node, number)
	}
	return len(stretch.Blocks) > 0
}

func (c *Cluster) readSomewhere(n *Node) {
	if p := n.Progress(); n.Up() && p.Committed >= p.Base.First {
		if number := p.Base.First + c.random.Uint64N(p.Committed+1-p.Base.First); !n.Readable(number) {
			n.Need(number)
		}
	}
}

// checkDisk wants every block from the base on, unless disks have been harmed.
func (n *Node) checkDisk() {
	for number := n.base.First; number <= n.Stored(); number++ {
		if !n.Readable(number) && !n.c.truth.damaged {
			n.c.Fatalf("%s cannot read block %d from a sound disk", n.Node, number)
		}
	}
}

// goodCopy returns a node that has a block on its disk and has not given it up, if there is one.
func (c *Cluster) goodCopy(b block.Block) *Node {
	for _, n := range c.Nodes {
		if number := b.Number(); n.base.First <= number && number <= n.Stored() && stampOf(n.stored[number-1]) == stampOf(b) && n.Readable(number) {
			return n
		}
	}
	return nil
}

// checkVerdicts looks at the blocks that the node has just come to call lost.
func (n *Node) checkVerdicts() {
	_, lost, _ := n.machine.Damage()
	for _, news := range lost.Without(n.lost...) {
		for _, b := range n.stored[news.From-1 : news.Through] {
			if holder := n.c.goodCopy(b); holder != nil {
				n.c.Fatalf("%s calls block %d lost, and %s has it", n.Node, b.Number(), holder.Node)
			}
		}
	}
	n.lost = lost
}

// mended reports whether each bad block is one that no node has, and is called lost.
func (c *Cluster) mended() bool {
	return !slices.ContainsFunc(c.Nodes, func(n *Node) bool {
		status := n.Status()
		for number := n.base.First; number <= n.Stored(); number++ {
			lost := protocol.Ranges(status.Lost).Has(number)
			if n.Readable(number) == lost || lost && c.goodCopy(n.stored[number-1]) != nil {
				return true
			}
		}
		return len(status.Damaged) > 0
	})
}

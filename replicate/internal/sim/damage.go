package sim

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
	"github.com/warrenmq/warren/replicate/internal/journal"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// Rot flips a bit in a stored block. It leaves alone one that would then pass for
// a torn write and cost the log its end: that is for harm.
func (n *Node) Rot(number uint64) {
	b := n.stored[number-1]
	names, _ := n.dir.List()
	for _, name := range names {
		file, _ := n.dir.Open(name)
		content, _ := disk.ReadAll(file)
		at := bytes.Index(content, b)
		if at < 0 {
			continue
		}
		bit := int64(8*at + n.c.random.IntN(8*len(b)))
		n.dir.FlipBit(name, bit)
		_, found, err := journal.Open(n.dir.AfterPowerLoss(n.c.random), journal.Owner{Disk: n.Disk}, n.c.journalOptions())
		if err != nil {
			n.c.Fatalf("%s cannot open its journal once block %d has rotted: %v", n.Node, number, err)
		}
		if found.History.End < n.Stored() || found.Committed < number {
			n.dir.FlipBit(name, bit)
			continue
		}
		n.note("block %d rots", number)
		n.c.oracle.damaged = true
	}
}

// rotSomeBlock at times has the block rot on every node.
func (c *Cluster) rotSomeBlock(n *Node) {
	last := min(n.Stored(), c.Committed())
	if n.base.First > last {
		return
	}
	number, everywhere := n.base.First+c.random.Uint64N(last+1-n.base.First), c.oneIn(4)
	for _, victim := range c.Nodes {
		if (victim == n || everywhere) && victim.holds(number) {
			victim.Rot(number)
		}
	}
}

// harm flips a bit in any file of the node, or truncates or deletes one. That may
// cost the end of the log, as going back in time does.
func (n *Node) harm() {
	what := n.dir.Harm(n.c.random)
	n.note("%s", what)
	n.rolledBack, n.c.oracle.damaged = true, true
	if strings.Contains(what, "state") { // a restart mends it, before its twin is harmed too
		n.Crash()
	}
}

// Need tells the machine that a reader has met a bad block.
func (n *Node) Need(number uint64) {
	n.machine.Need(number)
	n.act()
}

// Readable reports whether the disk gives a stored block back.
func (n *Node) Readable(number uint64) bool { return n.readFrom(number, 1) > 0 }

// readFrom counts the blocks that one read gives back.
func (n *Node) readFrom(number uint64, maxBytes int) uint64 {
	stretch, err := n.local.Journal.Scrub(number, maxBytes)
	if err != nil && !errors.Is(err, journal.ErrTrimmed) {
		n.c.Fatalf("%s cannot read block %d: %v", n.Node, number, err)
	}
	for i, b := range stretch.Blocks {
		if at := number + uint64(i); at > n.Stored() || !bytes.Equal(b, n.stored[at-1]) {
			n.c.Fatalf("%s reads a block %d that it has not stored", n.Node, at)
		}
	}
	return uint64(len(stretch.Blocks))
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
	for number := n.base.First; number <= n.Stored(); {
		good := n.readFrom(number, protocol.MaxBatchBytes)
		if good == 0 && !n.c.oracle.damaged {
			n.c.Fatalf("%s cannot read block %d from a sound disk", n.Node, number)
		}
		number += max(1, good)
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
// A journal has no place for a block between two such, which stays damaged.
func (c *Cluster) mended() bool {
	return !slices.ContainsFunc(c.Nodes, func(n *Node) bool {
		damaged, lost, _ := n.machine.Damage()
		for number := n.base.First; number <= n.Stored(); number++ {
			if bad := !n.Readable(number); bad != damaged.Has(number) || bad && lost.Has(number) != (c.goodCopy(n.stored[number-1]) == nil) {
				return true
			}
		}
		return slices.ContainsFunc(damaged, func(r block.Range) bool { return !lost.Has(r.From) || !lost.Has(r.Through) })
	})
}

package sim

import (
	"github.com/warrenmq/warren/replicate/internal/block"
)

// stamp names a block among those of all logs.
type stamp struct{ number, epoch uint64 }

func stampOf(b block.Block) stamp { return stamp{b.Number(), b.Epoch()} }

// oracle is what the cluster's users have written, and have been told.
type oracle struct {
	written map[stamp]block.Block
	// trims has the base that each anchor records.
	trims map[stamp]block.Base

	committed []block.Block
	// everCommitted also has the blocks that a forced takeover has displaced.
	everCommitted map[stamp]bool
	// forcing is set from a forced takeover until its first commit, which decides
	// how much of committed stays.
	forcing bool
	// served is the newest epoch that has served.
	served uint64
	// damaged is set once any disk has been harmed.
	damaged bool
	// unrecoverable is set once more has gone wrong than can be made good. All that still holds
	// is that no node takes back what it knows to be committed (rule 3).
	unrecoverable bool
}

func newOracle() oracle {
	return oracle{written: map[stamp]block.Block{}, trims: map[stamp]block.Base{}, everCommitted: map[stamp]bool{}}
}

func (c *Cluster) commit(blocks []block.Block) {
	c.oracle.committed = append(c.oracle.committed, blocks...)
	for _, b := range blocks {
		if c.oracle.everCommitted[stampOf(b)] = true; c.App != nil {
			c.App.Commit(b.Number(), b.Epoch(), b.Payload())
		}
	}
}

func (o *oracle) logOf(history block.History) []block.Block {
	log := make([]block.Block, history.End)
	for i := range history.End {
		log[i] = o.written[stamp{i + 1, history.EpochOf(i + 1)}]
	}
	return log
}

// baseOf returns what the last trim in a log records.
func (o *oracle) baseOf(log []block.Block) block.Base {
	for i := len(log) - 1; i >= 0; i-- {
		if base, ok := o.trims[stampOf(log[i])]; ok {
			return base
		}
	}
	return block.Untrimmed
}

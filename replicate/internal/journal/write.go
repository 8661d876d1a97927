package journal

import "github.com/warrenmq/warren/replicate/internal/block"

// Write is one change to a journal. Exactly one field is set.
type Write struct {
	// Promise is an epoch below which the copy takes nothing from now on.
	Promise uint64
	// Block replaces the block of its number, and cuts all after it.
	Block block.Block
	// Hole is Block for blocks of which no good copy is to be had.
	Hole *Hole
	Trim *Trim
	// Restart drops every block. The next to come is Base.First.
	Restart *Origin
	// Mend is a good copy of a bad block. It is ignored unless it has the epoch
	// that the log gives its number, and chains with its readable neighbours.
	// Bad blocks with good ones after them in the same file must be mended from
	// one end of their run, for only there is their place known.
	Mend block.Block
}

// Hole is a run of blocks that is stored as damage, to be mended later.
type Hole struct {
	First uint64
	// History and LastCRC end at its last block.
	History block.History
	LastCRC uint32
}

// Trim gives up the blocks below Base.First. An older Base is ignored.
type Trim struct {
	Base block.Base
	// Keep stays readable until a later Trim omits it, or the journal is closed.
	Keep []block.Range
}

// Origin is what a log must know of the blocks before its first.
type Origin struct {
	Base block.Base
	// AnchorEpoch is that of block Base.Anchor.
	AnchorEpoch uint64
	// History and LastCRC end at the block before Base.First.
	History block.History
	LastCRC uint32
}

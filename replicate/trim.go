package replicate

import (
	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

type (
	// Base says where a log starts: nothing below block First is needed, as block
	// Anchor has recorded. It is {1, 0} for a log that was never trimmed.
	Base = block.Base
	// Range is a run of blocks with both its ends.
	Range = block.Range
)

// Base is cheap. It may move without a Trim: to a peer's base, if this copy has
// fallen behind that or has a bad block below it. Anchor may then be yet to arrive.
// In the second case, the good blocks stay readable until the next Trim.
func (v *Volume) Base() Base {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.progress.Base
}

// Trim gives up the blocks below base.First, once base.Anchor is committed. It
// never blocks, and ignores a base that is older than the volume's. The blocks in
// keep stay readable in this process until a later call omits them.
func (v *Volume) Trim(base Base, keep ...Range) {
	v.step(func(m *protocol.Machine) { m.Trim(base, keep) })
}

// Bytes is what the stored blocks from that one on take in the log, to within
// 1 MiB. It does no I/O.
func (v *Volume) Bytes(from uint64) int64 { return v.local.Journal.Bytes(from) }

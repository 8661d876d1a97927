package protocol

import "github.com/warrenmq/warren/replicate/internal/block"

// Outline describes a log without its blocks. Its History starts at block 1
// however much was trimmed, so any two logs can be compared.
type Outline struct {
	block.History
	// Base.Anchor is committed, and AnchorEpoch wrote it. That holds even for a
	// log that has started afresh and does not reach so far yet.
	Base        block.Base
	AnchorEpoch uint64
}

// point names one block, and with it the whole log up to there.
type point struct{ number, epoch uint64 }

func (p point) in(log Outline) bool { return log.EpochOf(p.number) == p.epoch }

func (o Outline) clone() Outline {
	o.History = o.Clone()
	return o
}

func (o Outline) anchor() point { return point{o.Base.Anchor, o.AnchorEpoch} }

// partial reports whether the log lacks its own anchor, without which nothing
// can be made of it.
func (o Outline) partial() bool { return o.End < o.Base.Anchor }

// bare reports whether a trimmed log has no block at all. It may not even know
// the CRC that the next must chain to.
func (o Outline) bare() bool { return o.Base.First > 1 && o.End < o.Base.First }

// knownCommit is the last block that a copy with that commit point knows to be committed.
func (o Outline) knownCommit(committed uint64) point {
	if committed <= o.Base.Anchor {
		return o.anchor()
	}
	return point{committed, o.EpochOf(committed)}
}

// predates reports whether the log shows no sign of an epoch or of any later one.
func (o Outline) predates(epoch uint64) bool { return max(o.LastEpoch(), o.AnchorEpoch) < epoch }

// canFollow reports whether the log can be made the same as source by a cut and
// by the blocks that source still has. If not, it must start afresh.
func (o Outline) canFollow(source Outline) bool {
	return !o.bare() && o.Common(source.History)+1 >= source.Base.First && o.anchor().in(source)
}

// through returns the history up to a block.
func (o Outline) through(number uint64) block.History {
	history := o.Clone()
	history.Cut(number)
	return history
}

// endOfEpochAt returns the last block of the epoch that wrote the given one.
func (o Outline) endOfEpochAt(number uint64) uint64 {
	for _, run := range o.Runs {
		if run.First > number {
			return run.First - 1
		}
	}
	return o.End
}

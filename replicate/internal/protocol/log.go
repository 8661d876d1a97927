package protocol

import (
	"slices"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

// localLog is the copy as it will be once the writes that were put out are
// stored. Always committed <= synced <= End.
type localLog struct {
	Outline
	lastCRC   uint32
	promised  uint64
	synced    uint64
	committed uint64
	// unstored has, for each write on its way, what synced becomes when it lands.
	unstored []uint64
	// landed counts the writes before those, and cuts the times that blocks were replaced.
	landed, cuts uint64

	// keep is what the last trim spared. nextTrim waits for its anchor to commit.
	keep     []block.Range
	nextTrim *journal.Trim
}

func newLocalLog(found journal.Contents) localLog {
	l := localLog{
		Outline:  Outline{History: found.History, Base: found.Base, AnchorEpoch: found.AnchorEpoch},
		lastCRC:  found.LastCRC,
		promised: max(found.Promised, found.History.LastEpoch()),
		synced:   found.History.End,
	}
	l.Base.First = max(l.Base.First, 1)
	l.commit(found.Committed)
	return l
}

func (l *localLog) allStored() bool { return len(l.unstored) == 0 }

func (l *localLog) stored(count int) {
	l.synced = l.unstored[count-1]
	l.unstored = append(l.unstored[:0], l.unstored[count:]...)
	l.landed += uint64(count)
	l.commit(0)
}

// commit takes note of a commit point, as far as the log is stored. The anchor is
// one too. A bare log vouches for nothing, since it may yet take an older base.
func (l *localLog) commit(number uint64) {
	if !l.bare() {
		l.committed = max(l.committed, min(l.synced, max(number, l.Base.Anchor)))
	}
}

func (m *Machine) cut(end uint64) {
	l := &m.log
	l.Cut(end)
	l.cuts++
	l.synced, l.committed = min(l.synced, end), min(l.committed, end)
	for i := range l.unstored {
		l.unstored[i] = min(l.unstored[i], end)
	}
	if l.nextTrim != nil && l.nextTrim.Base.Anchor > end { // another block will have that number
		l.nextTrim = nil
	}
	m.repair.dismiss(block.Range{From: end + 1, Through: lastBlock})
}

func (m *Machine) write(w journal.Write) { m.putOut(Write{Write: w}) }

func (m *Machine) putOut(w Write) {
	m.out.Writes = append(m.out.Writes, w)
	m.log.unstored = append(m.log.unstored, m.log.End)
}

// promise takes effect at once in memory, which only makes the copy stricter.
func (m *Machine) promise(epoch uint64) {
	if epoch > m.log.promised {
		m.log.promised = epoch
		m.write(journal.Write{Promise: epoch})
	}
}

func (m *Machine) append(b block.Block) {
	m.log.Add(b.Epoch())
	m.log.lastCRC = b.CRC()
	m.write(journal.Write{Block: b})
}

// Trim gives up the blocks below a base, except those in keep, as soon as its
// anchor is known to be committed. It ignores a base that is older than the log's.
func (m *Machine) Trim(base block.Base, keep []block.Range) {
	l, newest := &m.log, m.log.Base
	if l.nextTrim != nil {
		newest = l.nextTrim.Base
	}
	newer := base.Anchor > newest.Anchor && base.First >= newest.First && base.First <= base.Anchor && base.Anchor <= l.End
	if newer || base == newest && !slices.Equal(keep, l.keep) {
		l.keep = slices.Clone(keep)
		l.nextTrim = &journal.Trim{Base: base, Keep: l.keep}
		m.advance()
	}
}

// takeBase trims to a peer's base, whose anchor this log has. It keeps every block
// until the next Trim, since only that says which are still being read.
func (m *Machine) takeBase(base block.Base) {
	l := &m.log
	l.commit(base.Anchor)
	if l.nextTrim == nil || l.nextTrim.Base != base {
		m.Trim(base, append(slices.Clone(l.keep), block.Range{From: l.Base.First, Through: base.First - 1}))
	}
}

func (m *Machine) trimIfDue() {
	l := &m.log
	// Rule 10: the primary has planned its cut by the base that it was told of, and
	// may be about to displace this anchor.
	if m.replica != nil && l.predates(m.replica.forcedAt) {
		return
	}
	if trim := l.nextTrim; trim != nil && trim.Base.Anchor <= l.committed {
		l.Base, l.AnchorEpoch, l.nextTrim = trim.Base, l.EpochOf(trim.Base.Anchor), nil
		m.write(journal.Write{Trim: trim})
		m.repair.dismiss(block.Range{Through: l.Base.First - 1})
	}
}

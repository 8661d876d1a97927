package protocol

import (
	"fmt"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

// localLog is the copy as it will be once the writes that were put out are
// stored. Always committed <= synced <= End.
type localLog struct {
	block.History
	lastCRC   uint32
	promised  uint64
	synced    uint64
	committed uint64
	// unstored has, for each write on its way, what synced becomes when it lands.
	unstored []uint64
}

func newLocalLog(found journal.Contents) localLog {
	return localLog{
		History:   found.History,
		lastCRC:   found.LastCRC,
		promised:  max(found.Promised, found.History.LastEpoch()),
		synced:    found.History.End,
		committed: found.Committed,
	}
}

func (l *localLog) allStored() bool { return len(l.unstored) == 0 }

func (l *localLog) stored(count int) {
	l.synced = l.unstored[count-1]
	l.unstored = append(l.unstored[:0], l.unstored[count:]...)
}

func (l *localLog) cut(end uint64) {
	l.Cut(end)
	l.synced = min(l.synced, end)
	for i := range l.unstored {
		l.unstored[i] = min(l.unstored[i], end)
	}
}

func (m *Machine) write(w journal.Write) {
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

// splice puts a peer's blocks after the given one, cutting what the log has there.
func (m *Machine) splice(after uint64, blocks []block.Block) error {
	if len(blocks) == 0 {
		return nil
	}
	if after < m.log.committed {
		return fmt.Errorf("it would cut block %d, which is committed", after+1) // rule 3
	}
	if err := m.checkChain(after, blocks); err != nil {
		return err
	}
	if after < m.log.End {
		m.note("cutting blocks %d to %d, which were never committed", after+1, m.log.End)
		m.log.cut(after)
	}
	for _, b := range blocks {
		m.append(b)
	}
	return nil
}

func (m *Machine) checkChain(after uint64, blocks []block.Block) error {
	if after > m.log.End {
		return fmt.Errorf("block %d does not follow block %d", after+1, m.log.End)
	}
	epoch, crc := m.log.EpochOf(after), m.log.lastCRC
	if after < m.log.End {
		crc = blocks[0].Previous() // only the journal knows that block's CRC, and it checks
	}
	for _, b := range blocks {
		after++
		if b.Number() != after || b.Previous() != crc || b.Epoch() < max(epoch, 1) || b.Epoch() > m.log.promised {
			return fmt.Errorf("block %d of epoch %d does not continue the log at block %d", b.Number(), b.Epoch(), after)
		}
		epoch, crc = b.Epoch(), b.CRC()
	}
	return nil
}

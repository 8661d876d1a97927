package journal

import (
	"errors"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
)

// asideBytes are copied with each sync.
const asideBytes = 8 << 20

// SetAside copies the blocks after that one into a journal of their own, in
// place of any that is there. Those that are bad here are bad there. It must
// not run beside Store.
func (j *Journal) SetAside(after uint64, into disk.Dir) error {
	aside, _, err := Open(into, j.owner, Options{SegmentBytes: j.spares.segmentBytes, Salt: j.nextSalt})
	if err != nil {
		return err
	}
	return errors.Join(aside.copyOf(j, min(max(after, j.base.First-1), j.history.End)), aside.Close())
}

func (j *Journal) copyOf(source *Journal, after uint64) error {
	origin := Origin{Base: block.Base{First: after + 1}, History: source.historyThrough(after)}
	if source.base.Anchor > after {
		origin.Base.Anchor, origin.AnchorEpoch = source.base.Anchor, source.anchorEpoch
	}
	if err := j.restart(origin); err != nil {
		return err
	}
	for number := after + 1; number <= source.history.End; {
		got, err := source.Scan(number, asideBytes)
		if err != nil {
			return err
		}
		for _, b := range got.Blocks {
			if err := j.skipTo(source, b.Number()-1, b.Previous()); err != nil {
				return err
			}
			if err := j.put(b); err != nil {
				return err
			}
		}
		if err := j.flush(); err != nil {
			return err
		}
		number = got.Next
	}
	if err := j.skipTo(source, source.history.End, source.lastCRC); err != nil {
		return err
	}
	j.promised, j.committed = source.promised, source.committed
	dropped, err := j.seal() // so that later damage is never taken for a tear
	return errors.Join(err, j.saveWithout(dropped), j.writeIndexes())
}

// skipTo leaves a hole for any blocks up to last that could not be copied.
func (j *Journal) skipTo(source *Journal, last uint64, lastCRC uint32) error {
	if first := j.next().number; first <= last {
		return j.putHole(Hole{First: first, History: source.historyThrough(last), LastCRC: lastCRC})
	}
	if len(j.segments) == 0 {
		j.lastCRC = lastCRC
	}
	return nil
}

func (j *Journal) historyThrough(end uint64) block.History {
	history := j.history.Clone()
	history.Cut(end)
	return history
}

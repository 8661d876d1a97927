package journal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// trim saves the base before any file can be reused. Kept segments are left
// out of the saved state at once, so that giving them up needs no save.
func (j *Journal) trim(t Trim) error {
	old := j.base
	if t.Base.First < old.First || t.Base.Anchor < old.Anchor || t.Base != old && t.Base.First > j.history.End+1 {
		return nil
	}
	var dropped segments
	j.change(func() {
		if t.Base != old {
			j.anchorEpoch = j.history.EpochOf(t.Base.Anchor)
		}
		j.base, j.keep = t.Base, slices.Clone(t.Keep)
		j.committed = max(j.committed, min(t.Base.Anchor, j.history.End))
		dropped = j.drop(func(s *segment) bool {
			return j.behindBase(s) && !slices.ContainsFunc(t.Keep, func(r block.Range) bool { return r.From <= s.last && s.first <= r.Through })
		})
	})
	if t.Base == old {
		return j.release(dropped)
	}
	return j.saveWithout(dropped)
}

func (j *Journal) restart(origin Origin) error {
	if origin.History.End+1 != origin.Base.First {
		return fmt.Errorf("the log in %s cannot start at block %d with a history that ends at block %d",
			j.dir.Path(""), origin.Base.First, origin.History.End)
	}
	var dropped segments
	j.change(func() {
		dropped = j.drop(func(*segment) bool { return true })
		j.base, j.anchorEpoch = origin.Base, origin.AnchorEpoch
		j.history, j.lastCRC = origin.History.Clone(), origin.LastCRC
		j.committed, j.open, j.shortened, j.keep = origin.History.End, false, false, nil
	})
	return errors.Join(j.closeTail(), j.saveWithout(dropped))
}

// cutFor ends the log just before the block that b replaces.
func (j *Journal) cutFor(b block.Block) error {
	if err := j.flush(); err != nil {
		return err
	}
	at, err := j.locateCut(b.Number())
	if err != nil {
		return err
	}
	if !at.follows(b) {
		return j.doesNotContinue(b)
	}
	if j.isOpen(at.segment) && at.before.number == b.Number() {
		j.void = at.segment.used
		j.cut(at, b.Number()-1, b.Previous())
		return j.eraseVoid()
	}
	dropped, err := j.seal()
	if err != nil {
		return err
	}
	return j.saveWithout(append(dropped, j.cut(at, b.Number()-1, b.Previous())...))
}

func (j *Journal) locateCut(first uint64) (location, error) {
	if first < j.base.First {
		return location{}, j.trimmed(first)
	}
	return j.locate(first)
}

// cut changes only what is in memory. At is the location of the block after end.
func (j *Journal) cut(at location, end uint64, lastCRC uint32) (dropped segments) {
	used := at.before.offset
	if at.before.number <= end { // the cut is somewhere in a hole, so all its room stays
		used = at.after.offset
	}
	j.change(func() {
		at.segment.cut(end, lastCRC, used)
		j.history.Cut(end)
		j.lastCRC, j.committed = lastCRC, min(j.committed, end)
		dropped = j.drop(func(s *segment) bool { return s.first > end && !j.isOpen(s) })
		j.moves++
	})
	j.mending.filling = nil
	return dropped
}

// eraseVoid saves the state, with the frames beyond the end of the open segment
// gone for good.
func (j *Journal) eraseVoid() error {
	if err := j.save(); err != nil || j.void == 0 {
		return err
	}
	used := j.segments.last().used
	if err := patch(j.tail, make([]byte, j.void-used), used); err != nil {
		return err
	}
	if err := j.tail.Sync(); err != nil {
		return err
	}
	j.void = 0
	return j.save()
}

// drop takes segments out of the log. The caller holds mu.
func (j *Journal) drop(goes func(*segment) bool) (dropped segments) {
	var kept segments
	for _, s := range j.segments {
		if goes(s) {
			dropped = append(dropped, s)
			j.indexes.forget(s)
		} else {
			kept = append(kept, s)
		}
	}
	if len(dropped) > 0 {
		j.segments = kept
		j.segments.tally()
		j.moves++
	}
	return dropped
}

// saveWithout saves a state that no longer lists some segments, after which
// their files may be reused.
func (j *Journal) saveWithout(dropped segments) error {
	if err := j.save(); err != nil {
		return err
	}
	return j.release(dropped)
}

func (j *Journal) release(dropped segments) error {
	for _, s := range dropped {
		if err := j.spares.adopt(s.file, s.size); err != nil {
			return err
		}
	}
	j.spares.expect(j.segments.bytes(), false)
	return nil
}

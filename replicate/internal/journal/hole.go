package journal

import (
	"fmt"
	"slices"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// noFile marks a segment that only stands for blocks that are lacking. Their
// sizes are unknown, so each is given a place when it comes.
const noFile fileID = 0

// putHole saves its cut and itself at once, as the CRC at the cut may be unknown.
func (j *Journal) putHole(h Hole) error {
	if h.First > j.history.End+1 || h.First > h.History.End {
		return fmt.Errorf("blocks %d to %d do not continue the log in %s, which ends at block %d", h.First, h.History.End, j.dir.Path(""), j.history.End)
	}
	dropped, err := j.seal()
	if err != nil {
		return err
	}
	if h.First <= j.history.End {
		at, err := j.locateCut(h.First)
		if err != nil {
			return err
		}
		dropped = append(dropped, j.cut(at, h.First-1, at.previousCRC(h.First))...)
	}
	j.change(func() {
		j.segments = append(j.segments, holeSegment(h.First, h.History.End, j.lastCRC, h.LastCRC))
		j.segments.tally()
		j.history, j.lastCRC = h.History.Clone(), h.LastCRC
	})
	return j.saveWithout(dropped)
}

func holeSegment(first, last uint64, previousCRC, lastCRC uint32) *segment {
	return &segment{file: noFile, used: headerBytes, first: first, last: last, previousCRC: previousCRC, lastCRC: lastCRC}
}

// giveUpRest turns the hole that ends a segment into a segment with no file.
func (j *Journal) giveUpRest(at location) (*segment, error) {
	s := at.segment
	if j.isOpen(s) {
		if _, err := j.seal(); err != nil {
			return nil, err
		}
	}
	rest := holeSegment(at.before.number, s.last, at.before.previousCRC, s.lastCRC)
	var dropped segments
	j.change(func() {
		j.segments = slices.Insert(j.segments, slices.Index(j.segments, s)+1, rest)
		s.cut(rest.first-1, rest.previousCRC, at.before.offset)
		dropped = j.drop(func(other *segment) bool { return other == s && s.empty() })
		j.segments.tally()
		j.moves++
	})
	j.mending.filling = nil
	return rest, j.saveWithout(dropped)
}

// makePlace moves b from a segment with no file to one that has: the one that
// took the block before, or a new one. There it is bad until it is written.
func (j *Journal) makePlace(hole *segment, b block.Block) (*segment, frame, error) {
	m, number, size := &j.mending, b.Number(), int64(frameBytes+len(b))
	var (
		f     frame
		isNew bool
	)
	j.change(func() {
		s, i := m.filling, slices.Index(j.segments, hole)
		isNew = i == 0 || s != j.segments[i-1] || s.last+1 != number || s.marks == nil || s.used+size > j.spares.segmentBytes
		var parts segments
		if hole.first < number {
			parts = append(parts, holeSegment(hole.first, number-1, hole.previousCRC, b.Previous()))
		}
		if isNew {
			s = &segment{file: j.spares.newID(), salt: j.nextSalt, first: number, previousCRC: b.Previous()}
			s.clear()
			j.indexes.markLoaded(s)
			j.nextSalt++
			parts = append(parts, s)
		}
		if number < hole.last {
			parts = append(parts, holeSegment(number+1, hole.last, b.CRC(), hole.lastCRC))
		}
		f = mendedFrame(b, s.used)
		s.add(f)
		s.size, m.filling, m.unsaved = s.used, s, true
		j.indexes.forget(hole)
		j.segments = slices.Replace(j.segments, i, i+1, parts...)
		j.segments.tally()
		j.moves++
	})
	if isNew { // a salt is saved before it is used
		return m.filling, f, j.save()
	}
	return m.filling, f, nil
}

package journal

import (
	"errors"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// tailScan is what the open segment was found to hold.
type tailScan struct {
	segment *segment
	partialRead
	evidence
	damaged   []block.Range
	tornBytes int64
	// unsureFrom is where the frames start that may never have been synced, or 0.
	unsureFrom int64
}

// evidence is what the state and all intact heads say, those beyond a tear too.
type evidence struct {
	// synced is the last block known to have been on this disk, and safe the last
	// that was committed as well.
	synced, safe uint64
	// reach is where the last frame ends.
	reach int64
}

// scanTail finds where the log ends, and brings the state in memory up to date.
func (j *Journal) scanTail() (found tailScan, err error) {
	if !j.open {
		j.history.Cut(j.history.End)
		return found, nil
	}
	s := j.segments.last()
	saved := *s
	if found.partialRead, err = j.fetch(s.file, 0, s.size, fromCache); err != nil {
		return found, err
	}
	in := s.whole()
	if j.void == 0 {
		in.Through, in.end = s.first+uint64(s.size/headBytes), s.size
	}
	size := int64(len(found.data))
	frames := s.frames(in, found.data[min(in.start, size):min(in.end, size)])

	found.segment, found.evidence = s, evidence{synced: s.last, safe: j.committed, reach: s.used}
	for f := range frames {
		found.synced, found.safe = max(found.synced, f.synced), max(found.safe, min(f.synced, f.Commit()))
		found.reach = max(found.reach, f.to)
	}
	s.clear()
	for f := range frames {
		if !found.accept(f) {
			break
		}
		j.committed = max(j.committed, f.Commit())
	}
	if s.last < saved.last && saved.last <= found.safe {
		found.damaged = append(found.damaged, block.Range{From: s.last + 1, Through: saved.last})
		s.last, s.lastCRC, s.used, s.milestones = saved.last, saved.lastCRC, saved.used, saved.milestones
	}

	// A head that is lost with the file's end or a bad sector leaves no trace.
	blind := size < min(s.size, found.reach+headBytes) || found.lostTo > s.used
	j.shortened = j.shortened || s.last < found.synced || blind
	if found.tornBytes = found.reach - s.used; found.tornBytes > 0 {
		j.void = max(j.void, found.reach)
	}
	j.history.Cut(s.last)
	j.lastCRC, j.committed = s.lastCRC, min(max(j.committed, found.safe), s.last)
	return found, nil
}

// accept adds the next frame to the segment, unless the log ends before it.
func (found *tailScan) accept(f frame) bool {
	s, number := found.segment, f.Number()
	switch hole := (block.Range{From: s.last + 1, Through: number - 1}); {
	case hole.From > hole.Through:
		if f.Previous() != s.lastCRC {
			return false
		}
	case hole.From > found.safe || hole.Through > found.synced:
		return false
	default:
		found.damaged = append(found.damaged, hole)
		s.last, s.lastCRC, s.used = hole.Through, f.Previous(), f.from
	}
	if !f.good() {
		if number > found.safe {
			return false
		}
		found.damaged = append(found.damaged, block.Range{From: number, Through: number})
	}
	if number > found.synced && found.unsureFrom == 0 {
		found.unsureFrom = f.from
	}
	s.add(f)
	return true
}

// secureTail makes the disk agree with the scan. It writes the frames that
// may be unsynced again, because Linux marks pages clean when their sync fails.
func (j *Journal) secureTail(found tailScan) (err error) {
	s := found.segment
	if s == nil {
		return j.saveWithout(nil)
	}
	if len(found.data) > 0 {
		if j.tail, err = j.dir.Open(s.file.name()); err != nil {
			return err
		}
	}
	if found.unsureFrom > 0 {
		if _, err := j.tail.WriteAt(found.data[found.unsureFrom:s.used], found.unsureFrom); err != nil {
			return err
		}
		if err := j.tail.Sync(); err != nil {
			return err
		}
	}
	if int64(len(found.data)) == s.size && found.lostTo == 0 {
		j.spares.expect(j.segments.bytes(), s.used > s.size/2)
		return j.eraseVoid()
	}
	// A file that has been harmed takes no more, and is not kept as a spare.
	dropped, err := j.seal()
	if err = errors.Join(err, j.saveWithout(nil)); err != nil || len(dropped) == 0 {
		return err
	}
	return j.spares.remove(s.file)
}

package journal

import (
	"errors"
	"slices"
	"syscall"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
)

// mending is what one mend leaves for the next.
type mending struct {
	// file awaits its sync.
	file disk.File
	id   fileID
	// hole is what is left of the last, which saves searching it again for each block.
	hole  location
	moves uint64
	// filling took the last block from a segment with no file, and unsaved says
	// that the state does not know yet.
	filling *segment
	unsaved bool
}

func (m *mending) sync() error {
	if m.file == nil {
		return nil
	}
	err := m.file.Sync()
	if err != nil { // or the mended block would read as good, from the cache alone
		size, _ := m.file.Size()
		_ = m.file.Evict(0, size)
	}
	return errors.Join(err, m.close())
}

func (m *mending) close() error {
	file := m.file
	if m.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

func (j *Journal) mend(b block.Block) error {
	s, f, err := j.placeToMend(b)
	if s == nil || err != nil {
		return err
	}
	if m := &j.mending; m.file == nil || m.id != s.file {
		if err := m.sync(); err != nil {
			return err
		}
		if err := j.sealIfTruncated(s); err != nil {
			return err
		}
	}
	switch err := j.rewrite(s, f); {
	case errors.Is(err, syscall.ENOSPC): // the block stays bad, and the log goes on
		j.mending.hole = location{}
	case err != nil:
		return err
	default:
		j.addMissingMark(s, f)
	}
	return nil
}

// placeToMend returns no segment for a block that is to be ignored.
func (j *Journal) placeToMend(b block.Block) (*segment, frame, error) {
	if _, err := block.Parse(b); err != nil || j.history.EpochOf(b.Number()) != b.Epoch() {
		return nil, frame{}, nil //nolint:nilerr // a bad copy is no failure of this one
	}
	at, err := j.locateToMend(b.Number())
	switch {
	case errors.Is(err, ErrTrimmed), errors.Is(err, errNoBlock):
		return nil, frame{}, nil
	case err != nil || at.good || !at.follows(b) || !at.leads(b):
		return nil, frame{}, err
	}
	s := at.segment
	switch f, placed := at.place(b, j.base.First); {
	case placed:
		j.mending.hole, j.mending.moves = at.without(f), j.moves
		return s, f, nil
	case at.after.number <= s.last: // it is in the middle of a hole, with frames beyond
		return nil, frame{}, nil
	case s.file != noFile:
		if s, err = j.giveUpRest(at); err != nil {
			return nil, frame{}, err
		}
	}
	return j.makePlace(s, b)
}

func (j *Journal) locateToMend(number uint64) (location, error) {
	hole := j.mending.hole
	if j.mending.moves == j.moves && hole.before.number <= number && number < hole.after.number {
		return hole, nil
	}
	return j.locate(number)
}

func mendedFrame(b block.Block, offset int64) frame {
	return frame{Block: b, from: offset, to: offset + int64(frameBytes+len(b)), synced: b.Number() - 1}
}

// place puts b next to a neighbour. The log's first block needs none, as no
// peer need have those before it: it takes their room.
func (at location) place(b block.Block, first uint64) (f frame, placed bool) {
	switch number := b.Number(); {
	case number == at.before.number || number == first:
		f = mendedFrame(b, at.before.offset)
	case number+1 == at.after.number && number < at.segment.last:
		f = mendedFrame(b, at.after.offset-int64(frameBytes+len(b)))
	default:
		return f, false
	}
	return f, at.before.offset <= f.from && f.to <= at.after.offset
}

// without is what is left of a hole once f is in it.
func (at location) without(f frame) location {
	if f.Number()+1 == at.after.number {
		at.after = f.before()
	} else {
		at.before = f.after()
	}
	return at
}

func (j *Journal) rewrite(s *segment, f frame) error {
	m := &j.mending
	if m.file == nil {
		file, err := openOrCreate(j.dir, s.file.name())
		if err != nil {
			return err
		}
		m.file, m.id = file, s.file
	}
	if f.from == headerBytes {
		if err := patch(m.file, s.header(), 0); err != nil {
			return err
		}
	}
	if err := patch(m.file, append(s.appendHead(nil, f.from, f.synced, f.Block), f.Payload()...), f.from); err != nil {
		return err
	}
	if f.Number() == s.last { // so that the file no longer looks truncated
		return m.file.Allocate(s.used)
	}
	return nil
}

// sealIfTruncated stops appends to a file that has been deleted or truncated.
func (j *Journal) sealIfTruncated(s *segment) error {
	if !j.isOpen(s) {
		return nil
	}
	if size, err := fileSize(j.dir, s.file); err != nil || size >= s.size {
		return err
	}
	dropped, err := j.seal()
	return errors.Join(err, j.saveWithout(dropped))
}

// addMissingMark fills in marks that were made while the frame was missing.
func (j *Journal) addMissingMark(s *segment, f frame) {
	j.change(func() {
		if s.marks == nil {
			return
		}
		i, here := s.markFor(f.Number()), s.markOf(f)
		wanted := s.marks[i].ordinal < here.ordinal && s.marks[i].tooFarFrom(f) && s.between(i, i+1).end-f.from > strideBytes
		if wanted {
			s.marks = slices.Insert(slices.Clone(s.marks), i+1, here)
		}
		if !j.isOpen(s) && (wanted || f.Number() == s.last) {
			j.indexes.markDue(s)
		}
	})
}

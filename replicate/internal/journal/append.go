package journal

import (
	"errors"
	"fmt"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// copyBytes is the size of payload below which a copy costs less than a part
// of its own in the write.
const copyBytes = 1024

// batch is the frames of the open segment that have not been written yet.
type batch struct {
	frames []frame
	parts  [][]byte
	// copied holds the heads and small payloads. The first taken bytes are in parts.
	copied []byte
	taken  int
}

func (b *batch) add(s *segment, f frame) {
	b.frames = append(b.frames, f)
	b.copied = s.appendHead(b.copied, f.from, f.synced, f.Block)
	if payload := f.Payload(); len(payload) < copyBytes {
		b.copied = append(b.copied, payload...)
	} else {
		b.parts, b.taken = append(b.parts, b.copied[b.taken:], payload), len(b.copied)
	}
}

func (b *batch) reset() {
	clear(b.frames)
	clear(b.parts)
	*b = batch{frames: b.frames[:0], parts: b.parts[:0], copied: b.copied[:0]}
}

// next returns where the log goes on, with the batch counted in.
func (j *Journal) next() boundary {
	if n := len(j.batch.frames); n > 0 {
		return j.batch.frames[n-1].after()
	}
	next := boundary{number: j.history.End + 1, previousCRC: j.lastCRC}
	if j.open {
		next.offset = j.segments.last().used
	}
	return next
}

func (j *Journal) put(b block.Block) error {
	if b.Number() < j.next().number {
		if err := j.cutFor(b); err != nil {
			return err
		}
	}
	next, size := j.next(), int64(frameBytes+len(b))
	if b.Number() != next.number || b.Previous() != next.previousCRC {
		return j.doesNotContinue(b)
	}
	newEpoch := b.Epoch() != j.history.LastEpoch()
	fits := j.open && next.offset+size+maxIndexBytes(next.offset+size) <= j.segments.last().size
	if newEpoch || !fits || j.saved.nextRun != (block.Run{}) {
		if err := j.flush(); err != nil {
			return err
		}
		// The state learns of an epoch first, so that damage cannot hide where it began.
		run := block.Run{Epoch: b.Epoch(), First: b.Number()}
		if newEpoch {
			j.history.Runs = append(j.history.Runs, run)
		}
		if err := j.rollOrSave(run, fits, size); err != nil {
			return err
		}
		next = j.next()
	}
	j.batch.add(j.segments.last(), frame{Block: b, from: next.offset, to: next.offset + size, synced: j.history.End})
	return nil
}

func (j *Journal) rollOrSave(run block.Run, fits bool, size int64) error {
	switch {
	case !fits:
		return j.roll(size)
	case run != j.saved.nextRun:
		return j.save()
	}
	j.saved.nextRun = block.Run{}
	return nil
}

func (j *Journal) doesNotContinue(b block.Block) error {
	return fmt.Errorf("block %d does not continue the log in %s, which ends at block %d", b.Number(), j.dir.Path(""), j.next().number-1)
}

// flush is one write and one sync.
func (j *Journal) flush() error {
	b := &j.batch
	if len(b.frames) == 0 {
		return nil
	}
	s := j.segments.last()
	// To write only part of a new page, the kernel would first read what a reused
	// file has there. That is slow, and fails on a bad sector.
	end := j.next().offset
	padding := zeros[:min(pageEnd(end-1), s.size)-end]
	b.parts = append(b.parts, b.copied[b.taken:], padding)
	if err := j.tail.WriteParts(b.parts, s.used); err != nil {
		return err
	}
	if err := j.tail.Sync(); err != nil {
		return err
	}
	j.change(func() {
		for _, f := range b.frames {
			s.add(f)
			j.committed = max(j.committed, f.Commit())
		}
		j.history.End, j.lastCRC = s.last, s.lastCRC
	})
	b.reset()
	j.spares.expect(j.segments.bytes(), s.used > s.size/2)
	return nil
}

// roll opens a segment with room for a frame of that size.
func (j *Journal) roll(size int64) error {
	dropped, err := j.seal()
	if err != nil {
		return err
	}
	s := &segment{salt: j.nextSalt, first: j.history.End + 1, previousCRC: j.lastCRC}
	s.clear()
	s.file, s.size, j.tail, err = j.spares.take(headerBytes + size + maxIndexBytes(headerBytes+size))
	if err != nil {
		return err
	}
	j.change(func() {
		s.before = j.segments.bytes()
		j.segments, j.open = append(j.segments, s), true
		j.nextSalt++
	})
	if err := j.saveWithout(dropped); err != nil {
		return err
	}
	firstPage := make([]byte, min(pageBytes, s.size)) // whole, so that the kernel reads none of it
	copy(firstPage, s.header())
	_, err = j.tail.WriteAt(firstPage, 0)
	return errors.Join(err, j.writeIndexes())
}

// seal ends appends to the open segment, and drops it if it is empty. The
// caller saves the state.
func (j *Journal) seal() (dropped segments, err error) {
	if !j.open {
		return nil, nil
	}
	s := j.segments.last()
	j.change(func() {
		j.open, j.void = false, 0
		j.indexes.markLoaded(s)
		j.indexes.markDue(s)
		if s.empty() {
			dropped = j.drop(func(other *segment) bool { return other == s })
		}
	})
	return dropped, j.closeTail()
}

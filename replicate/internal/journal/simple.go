package journal

import (
	"errors"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
)

// ErrTrimmed marks a block below the base that is gone.
var ErrTrimmed = errors.New("has been trimmed")

// Options may be left zero.
type Options struct {
	// SegmentBytes is the size to which segments grow.
	SegmentBytes int64
	// ReserveBytes can still be appended once the file system is full.
	ReserveBytes int64
	// Salt makes a new journal's bytes repeatable. It is random if left zero.
	Salt uint32
}

// Stretch is a run of good blocks, and the bad ones that follow it. One of the
// two may be empty.
type Stretch struct {
	Blocks []block.Block
	Bad    block.Range
	// Next is the first block after both.
	Next uint64
}

// Scan reads at least one block, and no more than fit in maxBytes.
func (j *Journal) Scan(from uint64, maxBytes int) (Stretch, error) {
	b, err := j.Read(from)
	if errors.Is(err, ErrDamaged) {
		return Stretch{Bad: block.Range{From: from, Through: from}, Next: from + 1}, nil
	} else if err != nil {
		return Stretch{}, err
	}
	s := Stretch{Next: from}
	for err == nil && (s.Next == from || len(b) <= maxBytes) {
		s.Blocks, s.Next, maxBytes = append(s.Blocks, b), s.Next+1, maxBytes-len(b)
		b, err = j.Read(s.Next)
	}
	return s, nil
}

// Scrub is Scan for a check of the disk.
func (j *Journal) Scrub(from uint64, maxBytes int) (Stretch, error) { return j.Scan(from, maxBytes) }

// Bytes is what the blocks from that one on take in the log.
func (j *Journal) Bytes(from uint64) (bytes int64) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	for _, s := range j.segments {
		bytes += s.size() - s.offsets[min(max(from, s.first)-s.first, uint64(len(s.offsets)-1))]
	}
	return bytes
}

// Untidy reports whether Tidy has work.
func (j *Journal) Untidy() bool { return false }

// Tidy does one slow chore, and may run beside Store.
func (j *Journal) Tidy() error { return nil }

// SetAside copies the blocks after that one into a journal of their own.
func (j *Journal) SetAside(after uint64, into disk.Dir) error {
	aside, _, err := Open(into, j.state.Owner, Options{})
	if err != nil {
		return err
	}
	defer aside.Close()
	for number := after + 1; number <= j.end; number++ {
		b, err := j.Read(number)
		if err != nil {
			return err
		}
		writes := []Write{{Block: b}}
		if number == after+1 {
			origin := Origin{Base: block.Base{First: number}, LastCRC: b.Previous()}
			origin.History.End = after
			writes = []Write{{Restart: &origin}, {Block: b}}
		}
		if err := aside.Store(writes); err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) restart(origin Origin) error {
	if err := j.cut(min(j.end, j.segments[0].first-1)); err != nil {
		return err
	}
	old := j.last()
	j.state.Base, j.state.Origin = origin.Base, origin
	j.end, j.synced, j.lastCRC = origin.History.End, origin.History.End, origin.LastCRC
	if err := j.state.save(j.dir); err != nil || old.first == j.end+1 {
		return err
	}
	if err := j.roll(); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.segments = j.segments[1:]
	return errors.Join(old.file.Close(), j.dir.Remove(old.name), j.dir.Sync())
}

func (j *Journal) mend(b block.Block) error {
	if err := j.flush(); err != nil {
		return err
	}
	s, from, to := j.locate(b.Number())
	if s == nil || to-from != int64(frameBytes+len(b)) {
		return nil
	}
	if before, err := j.Read(b.Number() - 1); err == nil && before.CRC() != b.Previous() {
		return nil
	}
	if after, err := j.Read(b.Number() + 1); err == nil && after.Previous() != b.CRC() {
		return nil
	}
	frame := append(make([]byte, frameBytes), b...)
	le.PutUint32(frame, s.check(frame, from))
	if _, err := s.file.WriteAt(frame, from); err != nil {
		return err
	}
	return s.file.Sync()
}

package journal

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// Stretch is a run of good blocks, and the bad ones that follow it. One of the
// two may be empty. The blocks share their memory.
type Stretch struct {
	Blocks []block.Block
	Bad    block.Range
	// Next is the first block after both.
	Next uint64
}

// Read returns a block that Store has stored, with its checksum verified.
func (j *Journal) Read(number uint64) (block.Block, error) {
	moves := j.movesNow()
	if b := j.ahead.take(number, moves); b != nil {
		return b, nil
	}
	got, err := j.scan(request{from: number, maxBytes: math.MaxInt})
	if err != nil {
		return nil, err
	}
	if len(got.Blocks) == 0 {
		return nil, fmt.Errorf("block %d in %s %w", number, j.dir.Path(""), ErrDamaged)
	}
	j.ahead.put(got.Blocks[1:], moves)
	if b := got.Blocks[0]; len(b) > strideBytes/2 {
		return b, nil
	}
	return slices.Clone(got.Blocks[0]), nil // a cache must not pin its neighbours
}

// Scan covers at least one block, and returns no more than fit in maxBytes,
// from one read of one segment.
func (j *Journal) Scan(from uint64, maxBytes int) (Stretch, error) {
	return j.scan(request{from: from, reachBytes: maxBytes, maxBytes: maxBytes})
}

// Scrub is a Scan of what the disk holds, rather than the page cache.
func (j *Journal) Scrub(from uint64, maxBytes int) (Stretch, error) {
	return j.scan(request{from: from, reachBytes: maxBytes, maxBytes: maxBytes, source: fromDisk})
}

type request struct {
	from uint64
	// reachBytes are read, rounded up to the next mark, and maxBytes returned.
	reachBytes, maxBytes int
	source               source
}

func (j *Journal) scan(r request) (Stretch, error) {
	for {
		v, err := j.view(r.from)
		if err != nil {
			return Stretch{}, err
		}
		from := v.markFor(r.from)
		to := from + 1
		for to < len(v.marks) && int(v.marks[to].offset-v.marks[from].offset) < r.reachBytes {
			to++
		}
		in := v.between(from, to)
		content, err := j.fetch(v.file, in.start, in.end, r.source)
		if err != nil {
			return Stretch{}, fmt.Errorf("read block %d: %w", r.from, err)
		}
		got := v.stretch(in, content.data, r)
		switch {
		case got.Bad == block.Range{}:
			return got, nil
		case j.movesNow() != v.moves:
			continue
		case j.needs(got.Bad.From):
			return got, nil
		case len(got.Blocks) == 0:
			return Stretch{}, j.trimmed(r.from)
		}
		return Stretch{Blocks: got.Blocks, Next: got.Bad.From}, nil
	}
}

func (s *segment) stretch(in span, data []byte, r request) Stretch {
	got, room, badThrough := Stretch{Next: r.from}, r.maxBytes, in.Through
	for f := range s.frames(in, data) {
		if f.Number() < r.from || !f.good() {
			continue
		}
		if f.Number() > got.Next {
			badThrough = f.Number() - 1
			break
		}
		if room -= len(f.Block); room < 0 && len(got.Blocks) > 0 {
			return got
		}
		got.Blocks, got.Next = append(got.Blocks, f.Block), got.Next+1
	}
	if got.Next <= badThrough {
		got.Bad, got.Next = block.Range{From: got.Next, Through: badThrough}, badThrough+1
	}
	return got
}

// view returns the segment that holds a block.
func (j *Journal) view(number uint64) (view, error) {
	j.mu.RLock()
	v := view{of: j.segments.holding(number), moves: j.moves}
	if v.of != nil {
		v.segment = *v.of
	}
	first := j.base.First
	j.mu.RUnlock()

	switch {
	case v.of == nil && 0 < number && number < first:
		return v, j.trimmed(number)
	case v.of == nil:
		return v, fmt.Errorf("the log in %s %w %d", j.dir.Path(""), errNoBlock, number)
	case v.marks == nil:
		err := j.loadMarks(&v)
		return v, err
	}
	return v, nil
}

var errNoBlock = errors.New("has no block")

func (j *Journal) trimmed(number uint64) error {
	return fmt.Errorf("block %d in %s %w", number, j.dir.Path(""), ErrTrimmed)
}

func (j *Journal) needs(number uint64) bool {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return number >= j.base.First || slices.ContainsFunc(j.keep, func(r block.Range) bool { return r.Has(number) })
}

func (j *Journal) movesNow() uint64 {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return j.moves
}

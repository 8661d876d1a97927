package journal

import (
	"cmp"
	"errors"
	"io/fs"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
)

const (
	// A new segment is as large as the log, within these bounds.
	minSegmentBytes = 64 << 10
	maxSegmentBytes = 32 << 20
	// maxSpareSegments of the largest size is all that is kept beyond the reserve.
	maxSpareSegments = 2
	// minSegmentOptionBytes is the least that Options.SegmentBytes may ask for.
	minSegmentOptionBytes = 256
)

// spare is a file that waits to be a segment.
type spare struct {
	id   fileID
	size int64
	// synced says that its size is known to be stable.
	synced bool
}

// spares keeps files ready, so that a roll need not make one, and a full disk
// cannot stop it. No I/O is done under its lock.
type spares struct {
	dir                        disk.Dir
	segmentBytes, reserveBytes int64
	lastID                     atomic.Uint64

	mu sync.Mutex
	// ready has the largest first.
	ready []spare
	// logBytes and rollNear say how large a spare will be wanted, and whether soon.
	logBytes int64
	rollNear bool
	// stuck says that the last chore failed.
	stuck bool
	// resting keeps the spares in proportion to the log, until that changes.
	resting bool
}

func newSpares(dir disk.Dir, options Options) *spares {
	segmentBytes := min(max(cmp.Or(options.SegmentBytes, maxSegmentBytes), minSegmentOptionBytes), maxSegmentBytes)
	return &spares{dir: dir, segmentBytes: segmentBytes, reserveBytes: options.ReserveBytes}
}

// slackBytes is the largest frame that the reserve allows for. A segment may
// end with nearly that much unused.
func (p *spares) slackBytes() int64 {
	return min(frameBytes+block.MaxBytes, p.reserveBytes, p.segmentBytes/4)
}

// room is what a file of that size is sure to take.
func (p *spares) room(size int64) int64 {
	return max(0, size-headerBytes-maxIndexBytes(size)-p.slackBytes())
}

func (p *spares) sizeFor(logBytes int64) int64 {
	asLargeAsLog := int64(1) << bits.Len64(uint64(logBytes/2))
	return min(max(asLargeAsLog, minSegmentBytes, 4*p.slackBytes()), p.segmentBytes)
}

// reserveSegments is the most that the reserve can be spread over.
func (p *spares) reserveSegments() int64 { return p.reserveBytes/p.room(p.sizeFor(0)) + 1 }

func (p *spares) expect(logBytes int64, rollNear bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.logBytes, p.rollNear, p.resting = logBytes, rollNear, false
}

func (p *spares) rest() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resting = true
}

// adopt takes in a file, which had that size when it was last synced.
func (p *spares) adopt(id fileID, syncedSize int64) error {
	size, err := p.dir.Size(id.name())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		p.add(spare{id: id, size: size, synced: size == syncedSize})
	}
	return err
}

func (p *spares) add(s spare) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at, _ := slices.BinarySearchFunc(p.ready, s, func(a, b spare) int { return cmp.Or(cmp.Compare(b.size, a.size), cmp.Compare(a.id, b.id)) })
	p.ready, p.stuck = slices.Insert(p.ready, at, s), false
}

func (p *spares) newID() fileID { return fileID(p.lastID.Add(1)) }

// noteID keeps new files from taking a name that is in use.
func (p *spares) noteID(id fileID) { p.lastID.Store(max(p.lastID.Load(), uint64(id))) }

// take opens the largest spare, or a new file if there is none.
func (p *spares) take(leastBytes int64) (fileID, int64, disk.File, error) {
	p.mu.Lock()
	var s spare
	if len(p.ready) > 0 {
		s, p.ready = p.ready[0], p.ready[1:]
	} else {
		s.id = p.newID()
	}
	wanted := max(p.sizeFor(p.logBytes), leastBytes)
	p.rollNear, p.stuck = false, false
	p.mu.Unlock()

	if s.size >= leastBytes {
		wanted = s.size
	}
	file, err := p.prepare(s, wanted)
	if errors.Is(err, syscall.ENOSPC) {
		wanted = max(leastBytes, min(wanted, minSegmentBytes))
		file, err = p.prepare(s, wanted)
	}
	return s.id, wanted, file, err
}

// prepare opens a spare, with at least that size on stable storage.
func (p *spares) prepare(s spare, size int64) (disk.File, error) {
	file, err := openOrCreate(p.dir, s.id.name())
	if err != nil {
		return nil, err
	}
	has, err := file.Size()
	if err == nil && (has < size || !s.synced) {
		if err = file.Allocate(size); err == nil {
			err = file.Sync()
		}
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// assess says whether a spare is lacking, and whether there is one too many.
// The caller holds mu.
func (p *spares) assess() (lack, surplus bool) {
	owed, extra, largest := p.reserveBytes, int64(0), p.segmentBytes
	if p.resting {
		largest = p.sizeFor(p.logBytes)
	}
	for _, s := range p.ready {
		if owed > 0 {
			owed -= p.room(s.size)
		} else if extra += s.size; extra > maxSpareSegments*largest {
			return false, true
		}
	}
	return owed > 0 || p.rollNear && (len(p.ready) == 0 || p.ready[0].size < p.sizeFor(p.logBytes)), false
}

func (p *spares) untidy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	lack, surplus := p.assess()
	return (lack || surplus) && !p.stuck
}

func (p *spares) tidy() (err error) {
	p.mu.Lock()
	switch lack, surplus := p.assess(); {
	case surplus:
		smallest := p.ready[len(p.ready)-1]
		p.ready = p.ready[:len(p.ready)-1]
		p.mu.Unlock()
		err = p.remove(smallest.id)
	case lack:
		s := spare{id: p.newID(), size: p.sizeFor(p.logBytes)}
		p.mu.Unlock()
		err = p.create(s)
	default:
		p.mu.Unlock()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stuck = err != nil
	return err
}

func (p *spares) create(s spare) error {
	file, err := p.prepare(s, s.size)
	if err != nil {
		return errors.Join(err, p.remove(s.id)) // it may hold the last of the disk
	}
	s.synced = true
	p.add(s)
	return file.Close()
}

// remove needs no sync: a file that comes back is a spare again.
func (p *spares) remove(id fileID) error {
	if err := p.dir.Remove(id.name()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

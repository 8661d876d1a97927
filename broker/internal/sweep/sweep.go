// Package sweep gives a volume's space back. It copies forward what is still
// live at the head of the volume, and then trims the head.
//
// A copy is conditional: replay ignores it for a queue that the message has
// left. So a sweep works from the committed store alone, beside the clients.
//
// Start at [Sweeper.Sweep]. space.go decides when copying pays, and lost.go deals with damaged blocks.
package sweep

import (
	"cmp"
	"iter"
	"slices"
	"sync"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// DefaultStepBytes is the usual least that a trim must free.
const DefaultStepBytes = 32 << 20

// Volume is what a sweep needs of a [replicate.Volume].
type Volume interface {
	store.Blocks
	Base() replicate.Base
	Bytes(from uint64) int64
	Trim(base replicate.Base, keep ...replicate.Range)
}

// Host is whoever writes to the volume and replays it. Its lock guards the store,
// and is held for each of its other methods.
type Host interface {
	sync.Locker
	// Append adds an entry that is followed by tail, and returns its block.
	Append(entry, tail []byte) uint64
	// Await lets go of the lock until the store has applied a block, and is in no group.
	Await(block uint64) error
	// Uploads are the bodies that an entry has yet to name. A sweep may move their pieces.
	Uploads() iter.Seq[*store.Chunks]
	// Hold returns the oldest block that is needed by anything but the store and
	// the uploads: an entry that is not applied yet, or one that is still to come.
	Hold() uint64
	// Invalidate says that a Ref from before a block is not to be used from now on.
	Invalidate(before uint64)
	// Reading lists what is still being read from before a block, by Refs that were given out earlier.
	Reading(before uint64) []replicate.Range
	// Allow lets publishers add so many more bytes, and then has them wait. A negative count lifts the limit.
	Allow(bytes int64)
	// Record appends a loss, with the time.
	Record(store.Loss)
}

// Sweeper is for one goroutine, which does not hold the host's lock.
type Sweeper struct {
	Volume Volume
	Store  *store.Store
	Host   Host
	// StepBytes is the least that a trim must free.
	StepBytes int64
	// BeforeStep, if it is set, is called before each step of a Sweep, which under load may never end.
	// It may call Inspect and Check.
	BeforeStep func() (roomIsShort bool, err error)
	// NewChunks and PieceBytes are for tests. They take the place of
	// [store.NewChunks], which is random, and of the usual size of a body's pieces.
	NewChunks  func() *store.Chunks
	PieceBytes int

	snapshotBytes int64
	// keeping is set while the volume keeps trimmed blocks for readers.
	keeping bool
	// appended is the last block written to, and lastStride the one where the last stride ended.
	appended, lastStride uint64
	strideBytes          int64
	wrote                bool

	reader  store.Reader
	entry   []byte
	targets []store.Target
}

// Sweep trims for as long as that is worth the while. When room is short, much
// less is. After an error that matches [replicate.ErrDamaged], it may be called again.
func (s *Sweeper) Sweep(roomIsShort bool) error {
	defer s.endSweep()
	if s.keeping {
		s.release()
	}
	for {
		if s.BeforeStep != nil {
			var err error
			if roomIsShort, err = s.BeforeStep(); err != nil {
				return err
			}
		}
		s.Host.Lock()
		space := s.measureWithUploads(roomIsShort)
		s.Host.Unlock()
		if space.garbage() < space.step {
			return nil
		}
		pages, oldest := s.pagesByAge()
		if s.bytesBetween(s.Volume.Base().First, oldest) >= space.step {
			if trimmed, err := s.trim(space.step); err != nil || !trimmed {
				return err
			}
			continue
		}
		if !space.worthCopying() {
			return nil
		}
		if copied, err := s.copyForward(pages, s.blockAfter(oldest, space.step)); err != nil || !copied {
			return err
		}
	}
}

func (s *Sweeper) endSweep() {
	s.reader = store.Reader{}
	s.Host.Lock()
	defer s.Host.Unlock()
	s.Host.Allow(-1)
}

// pagesByAge returns the pages, the oldest first, and the oldest block that they or an upload need.
func (s *Sweeper) pagesByAge() (pages []store.Page, oldest uint64) {
	s.Host.Lock()
	pages, oldest = slices.Collect(s.Store.Pages), s.oldestUpload()
	s.Host.Unlock()
	for i, p := range pages {
		if !p.Exact {
			s.Host.Lock()
			pages[i].Oldest = s.Store.Tighten(p)
			s.Host.Unlock()
		}
		oldest = min(oldest, pages[i].Oldest)
	}
	slices.SortFunc(pages, byAge)
	return pages, oldest
}

func (s *Sweeper) oldestUpload() uint64 {
	oldest := s.Store.Applied + 1
	for upload := range s.Host.Uploads() {
		oldest = min(oldest, upload.Oldest())
	}
	return oldest
}

// measureWithUploads counts them as live, or a large one would be copied round and round.
func (s *Sweeper) measureWithUploads(roomIsShort bool) space {
	m := s.measure(roomIsShort)
	for upload := range s.Host.Uploads() {
		m.live += int64(len(upload.Blocks) * s.pieceBytes())
	}
	return m
}

// trim does nothing unless it would free so many bytes.
func (s *Sweeper) trim(least int64) (trimmed bool, err error) {
	s.Host.Lock()
	// A store that has failed may have applied part of a block.
	if err := cmp.Or(s.Host.Await(s.appended), s.Store.Err()); err != nil {
		s.Host.Unlock()
		return false, err
	}
	t := store.Trim{First: min(s.Store.Oldest(), s.oldestUpload(), s.Host.Hold()), AsOf: s.Store.Applied}
	if t.First <= s.Store.Base.First || s.bytesBetween(s.Store.Base.First, t.First) < least {
		s.Host.Unlock()
		return false, nil
	}
	s.Host.Invalidate(t.First)
	snapshot := s.Store.Snapshot()
	s.Host.Unlock()

	s.snapshotBytes, t.SnapshotBytes, t.Snapshot = int64(len(snapshot)), uint64(len(snapshot)), s.newChunks()
	for piece := range slices.Chunk(snapshot, s.pieceBytes()) {
		if err := s.appendPiece(&t.Snapshot, piece); err != nil {
			return false, err
		}
	}
	s.Host.Lock()
	s.appended = s.Host.Append(store.AppendTrim(nil, t), nil)
	err = s.Host.Await(s.appended)
	s.Host.Unlock()
	if err == nil {
		s.release()
	}
	return true, err
}

// release lets the volume drop what has been trimmed, but for what is still being read.
func (s *Sweeper) release() {
	s.Host.Lock()
	base := s.Store.Base
	keep := s.Host.Reading(base.First)
	s.Host.Unlock()
	s.Volume.Trim(base, keep...)
	s.keeping = len(keep) > 0
}

func (s *Sweeper) pieceBytes() int { return cmp.Or(s.PieceBytes, defaultPieceBytes) }

func (s *Sweeper) newChunks() store.Chunks {
	if s.NewChunks != nil {
		return *s.NewChunks()
	}
	return *store.NewChunks()
}

package journal

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
)

var (
	// ErrDamaged marks the loss of bytes that had been stored.
	ErrDamaged = errors.New("is damaged")
	// ErrTrimmed marks a block below the base that is gone.
	ErrTrimmed = errors.New("has been trimmed")

	errReadOnly = errors.New("the journal is open only to be read")
)

// Journal may be read by many goroutines, while one stores and one tidies.
type Journal struct {
	dir        disk.Dir
	spares     *spares
	ahead      readAhead
	readErrors atomic.Uint64

	// mu guards what readers use. The storing goroutine reads it without.
	mu sync.RWMutex
	state
	keep []block.Range
	// moves counts the times that blocks have left their places. A reader that
	// sees it change has looked in the wrong place.
	moves   uint64
	indexes indexes

	// tail is the file of the open segment, or nil during a rest.
	tail    disk.File
	batch   batch
	mending mending
	// saved is how far the state on disk vouches for the log.
	saved struct {
		end, committed uint64
		// nextRun is an epoch that it has, and that the log has yet to start.
		nextRun block.Run
	}
	// rewriteFirst is as in stateCopy, until the first save.
	rewriteFirst string
	// failure is final: after a failed write or sync, the page cache may show
	// bytes that the disk will never get.
	failure error
}

// Store applies writes in order, and returns once they are on stable storage.
func (j *Journal) Store(writes []Write) error {
	if j.failure == nil {
		j.failure = j.store(writes)
	}
	return j.failure
}

// Settle records how far the log is synced, and that it is committed through
// the given block. Until then nothing vouches for the last batch, and damage
// there would pass for a torn write. It takes two syncs, or no I/O if there is
// no news, and must not run beside Store.
func (j *Journal) Settle(committed uint64) error {
	j.committed = max(j.committed, min(committed, j.history.End))
	if j.failure == nil && (j.saved.end != j.history.End || j.saved.committed != j.committed) {
		j.failure = j.save()
	}
	return j.failure
}

func (j *Journal) store(writes []Write) error {
	if err := j.reopenTail(); err != nil {
		return err
	}
	grew := false
	for _, w := range writes {
		if err := j.apply(w); err != nil {
			return err
		}
		grew = grew || w.Block != nil || w.Hole != nil
	}
	if err := errors.Join(j.flush(), j.mending.sync()); err != nil {
		return err
	}
	if grew && j.shortened || j.mending.unsaved {
		j.shortened, j.mending.unsaved = j.shortened && !grew, false
		if err := j.save(); err != nil {
			return err
		}
	}
	return j.writeIndexes()
}

func (j *Journal) apply(w Write) error {
	if w.Block != nil {
		return j.put(w.Block)
	}
	if err := j.flush(); err != nil {
		return err
	}
	switch {
	case w.Mend != nil:
		return j.mend(w.Mend)
	case w.Hole != nil:
		return j.putHole(*w.Hole)
	case w.Trim != nil:
		return j.trim(*w.Trim)
	case w.Restart != nil:
		return j.restart(*w.Restart)
	default:
		return j.promise(w.Promise)
	}
}

// change makes one that readers can see.
func (j *Journal) change(apply func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	apply()
}

// Bytes is what the blocks from that one on take in the log, to within 1 MiB.
// It does no I/O.
func (j *Journal) Bytes(from uint64) int64 {
	j.mu.RLock()
	defer j.mu.RUnlock()
	i := j.segments.reaching(from)
	if i == len(j.segments) {
		return 0
	}
	return j.segments.bytes() - j.segments[i].before - j.segments[i].bytesBefore(from)
}

// Untidy reports whether Tidy has work. It does no I/O.
func (j *Journal) Untidy() bool { return j.spares.untidy() }

// Tidy does one of the slow chores that Store leaves: it allocates a spare
// segment, or removes one. An error does the journal no harm, and makes Untidy
// false until the spares change; a later call tries again.
func (j *Journal) Tidy() error {
	if err := j.spares.tidy(); err != nil {
		return fmt.Errorf("keep spare segments in %s: %w", j.dir.Path(""), err)
	}
	return nil
}

// Close must not run beside Store or Tidy.
func (j *Journal) Close() error { return errors.Join(j.closeTail(), j.mending.close()) }

func (j *Journal) closeTail() error {
	file := j.tail
	if j.tail = nil; file == nil {
		return nil
	}
	return file.Close()
}

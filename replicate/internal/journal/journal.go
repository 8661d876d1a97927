// Package journal keeps one copy of a volume in a directory: a state file with
// the promised epoch, and the blocks in segment files.
//
// A segment is named after its first block. It starts with a header,
//
//	0          8         12     16      24    28
//	| WARRENSG | version | salt | first | CRC |
//
// and goes on with frames, one for each block:
//
//	0       4      12
//	| check | safe | block ...
//
// Safe is the last block that was both committed and synced on this disk when
// the frame was written. Check is a CRC-32C of the salt, the frame's offset,
// safe and the block's header, so a frame can be recognised after a hole, and
// a message body cannot pass for one.
//
// That tells damage from a torn tail. A segment is synced before the next is
// made, so only the last can be torn. A bad block there is damage if a later
// frame calls it safe. Otherwise it is cut, with all that follows.
package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
)

// Journal may be read by many goroutines while one stores.
type Journal struct {
	dir          disk.Dir
	segmentBytes int64

	// mu guards the list and each segment's offsets.
	mu       sync.RWMutex
	segments []*segment

	state   state
	end     uint64
	lastCRC uint32
	synced  uint64
	// frames are those of the last segment that have not been written yet.
	frames []byte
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

func (j *Journal) store(writes []Write) error {
	for _, w := range writes {
		var err error
		switch {
		case w.Block != nil:
			err = j.put(w.Block)
		case w.Mend != nil:
			err = j.mend(w.Mend)
		case w.Restart != nil:
			err = j.restart(*w.Restart)
		case w.Trim != nil:
			if err = j.flush(); err == nil && w.Trim.Base.First >= j.state.Base.First {
				j.state.Base = w.Trim.Base
				err = j.state.save(j.dir)
			}
		default:
			j.state.Promised = w.Promise
			err = j.state.save(j.dir)
		}
		if err != nil {
			return err
		}
	}
	return j.flush()
}

func (j *Journal) put(b block.Block) error {
	if b.Number() <= j.end {
		if err := j.cut(b.Number() - 1); err != nil {
			return err
		}
	}
	if b.Number() != j.end+1 || b.Previous() != j.lastCRC {
		return fmt.Errorf("block %d does not continue the log in %s, which ends at block %d", b.Number(), j.dir.Path(""), j.end)
	}
	if last := j.last(); last.size() >= j.segmentBytes && j.end >= last.first {
		if err := j.roll(); err != nil {
			return err
		}
	}
	last := j.last()
	j.frames = last.appendFrame(j.frames, min(b.Commit(), j.synced), b)
	j.mu.Lock()
	last.offsets = append(last.offsets, last.size()+frameBytes+int64(len(b)))
	j.mu.Unlock()
	j.end, j.lastCRC = b.Number(), b.CRC()
	return nil
}

func (j *Journal) flush() error {
	if len(j.frames) == 0 {
		return nil
	}
	last := j.last()
	if _, err := last.file.WriteAt(j.frames, last.size()-int64(len(j.frames))); err != nil {
		return err
	}
	if err := last.file.Sync(); err != nil {
		return err
	}
	j.frames, j.synced = j.frames[:0], j.end
	return nil
}

func (j *Journal) roll() error {
	if err := j.flush(); err != nil {
		return err
	}
	next, err := createSegment(j.dir, j.end+1)
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.segments = append(j.segments, next)
	return nil
}

// cut works from the back and syncs each step, so that a power cut leaves a
// prefix of the old log and never old frames behind new ones.
func (j *Journal) cut(end uint64) error {
	if err := j.flush(); err != nil {
		return err
	}
	j.end, j.synced, j.lastCRC = end, end, j.state.Origin.LastCRC
	if end > j.state.Origin.History.End {
		kept, err := j.Read(end)
		if err != nil {
			return err
		}
		j.lastCRC = kept.CRC()
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	for j.last().first > end+1 {
		last := j.last()
		j.segments = j.segments[:len(j.segments)-1]
		if err := errors.Join(last.file.Close(), j.dir.Remove(last.name)); err != nil {
			return err
		}
		if err := j.dir.Sync(); err != nil {
			return err
		}
	}
	last := j.last()
	last.offsets = last.offsets[:end+1-last.first+1]
	if err := last.file.Truncate(last.size()); err != nil {
		return err
	}
	return last.file.Sync()
}

func (j *Journal) last() *segment { return j.segments[len(j.segments)-1] }

// Read returns a block that Store has stored, with its checksum verified.
func (j *Journal) Read(number uint64) (block.Block, error) {
	holder, from, to := j.locate(number)
	if holder == nil && to < 0 {
		return nil, fmt.Errorf("block %d %w", number, ErrTrimmed)
	}
	if holder == nil {
		return nil, fmt.Errorf("the log in %s has no block %d", j.dir.Path(""), number)
	}
	data := make([]byte, to-from)
	if _, err := holder.file.ReadAt(data, from); err != nil {
		return nil, fmt.Errorf("read block %d: %w", number, err)
	}
	b, _, err := holder.parseFrame(data, from, number)
	if err != nil {
		return nil, damaged(j.dir.Path(holder.name), "block %d: %v", number, err)
	}
	return b, nil
}

func (j *Journal) locate(number uint64) (holder *segment, from, to int64) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	after, _ := slices.BinarySearchFunc(j.segments, number+1, func(s *segment, first uint64) int {
		return cmp.Compare(s.first, first)
	})
	if after == 0 {
		return nil, 0, -1
	}
	holder = j.segments[after-1]
	i := number - holder.first
	if i+1 >= uint64(len(holder.offsets)) {
		return nil, 0, 0
	}
	return holder, holder.offsets[i], holder.offsets[i+1]
}

// Close must not run beside Store.
func (j *Journal) Close() error {
	var err error
	for _, s := range j.segments {
		err = errors.Join(err, s.file.Close())
	}
	return err
}

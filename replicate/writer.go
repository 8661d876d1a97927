package replicate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// MaxEntryBytes is the most that one Append may carry.
const MaxEntryBytes = block.MaxPayloadBytes

const (
	// maxUncommittedBytes is where Throttle starts to block. A block must still be
	// in the cache when it commits, and while it is delivered.
	maxUncommittedBytes = cacheBytes / 2
	// earlySealBytes make a block worth its syncs even while the one before is on its way.
	earlySealBytes = 256 << 10
	lazyDelay      = 10 * time.Millisecond
)

// Mark is a point in a Writer's progress.
type Mark struct {
	// Block is committed.
	Block uint64
	// Round has been answered by every member of the in-sync set.
	Round uint64
}

// Covers reports whether progress up to m includes other.
func (m Mark) Covers(other Mark) bool { return m.Block >= other.Block && m.Round >= other.Round }

// never is the mark of what is appended after the epoch has ended.
var never = Mark{Block: math.MaxUint64, Round: math.MaxUint64}

// Writer appends to a volume for one epoch. It is safe for concurrent use.
//
// A block's payload is its entries end to end, with no framing added. Each
// epoch starts with an empty block.
type Writer struct {
	volume *Volume
	epoch  uint64
	life   context.Context
	end    context.CancelCauseFunc
	full   atomic.Bool

	// The rest is guarded by the volume's mu.

	reached Mark
	// open is the payload of the next block. It is due when somebody waits for it.
	open      []byte
	due       bool
	lazyTimer *time.Timer
	swapping  bool
	stopwatch stopwatch
}

// Lead makes this copy primary, by a record that this process has just swapped
// in. It returns once all that the epoch inherits is committed, which may mean
// waiting for copies: Status says for which.
func (v *Volume) Lead(ctx context.Context, record Record) (*Writer, error) {
	w := &Writer{volume: v, epoch: record.Epoch, stopwatch: stopwatch{report: v.onCommit}}
	w.life, w.end = context.WithCancelCause(v.life)
	v.step(func(m *protocol.Machine) {
		if err := m.Lead(record); err != nil {
			w.end(err)
			return
		}
		if v.writer != nil {
			v.writer.retire()
		}
		v.writer = w
	})
	if err := v.waitUntil(ctx, w.life, func() bool { return v.progress.Serving }); err != nil {
		w.standDown(err.Error())
		return nil, err
	}
	return w, nil
}

// Append adds one entry, made of the given parts, and returns the mark at which
// it is committed. It copies the parts and never blocks.
func (w *Writer) Append(parts ...[]byte) Mark { return w.append(parts, true) }

// AppendLazily is Append for an entry that nobody waits for. It causes no sync
// of its own for 10 ms, in the hope of sharing the next one.
func (w *Writer) AppendLazily(parts ...[]byte) Mark { return w.append(parts, false) }

func (w *Writer) append(parts [][]byte, due bool) Mark {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size == 0 || size > MaxEntryBytes {
		panic(fmt.Sprintf("replicate: entry of %d bytes", size))
	}

	v := w.volume
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(w.open)+size > MaxEntryBytes {
		w.seal()
	}
	if w.life.Err() != nil {
		return never
	}
	if due {
		w.markDue()
	} else if len(w.open) == 0 {
		w.markDueLater()
	}
	for _, part := range parts {
		w.open = append(w.open, part...)
	}
	if len(w.open)-size < earlySealBytes && len(w.open) >= earlySealBytes {
		w.offerIfReady()
	}
	return Mark{Block: v.progress.End + 1}
}

// Barrier returns a mark that is reached once all that has been appended is
// committed, and the set has shown that this node was still primary at the call.
func (w *Writer) Barrier() Mark {
	mark := never
	w.volume.step(func(m *protocol.Machine) {
		switch end := w.volume.progress.End; {
		case w.life.Err() != nil:
		case len(w.open) > 0: // the members' acknowledgements of that block show it
			w.markDue()
			mark = Mark{Block: end + 1}
		default:
			mark = Mark{Block: end, Round: m.RequestRound()}
		}
	})
	return mark
}

// Reached returns the progress so far. It never moves after the epoch has ended.
func (w *Writer) Reached() Mark {
	w.volume.mu.Lock()
	defer w.volume.mu.Unlock()
	return w.reached
}

// Wait returns the progress once it differs from seen, or fails if the epoch has ended.
func (w *Writer) Wait(ctx context.Context, seen Mark) (Mark, error) {
	var reached Mark
	err := w.volume.waitUntil(ctx, w.life, func() bool {
		reached = w.reached
		return reached != seen
	})
	if err != nil {
		return seen, err
	}
	return reached, nil
}

// Throttle blocks while more than 8 MiB are uncommitted.
func (w *Writer) Throttle(ctx context.Context) error {
	if !w.full.Load() {
		return w.Err()
	}
	return w.volume.waitUntil(ctx, w.life, func() bool { return !w.full.Load() })
}

// Close ends the epoch, after waiting as long as ctx allows for all that was
// appended to commit.
func (w *Writer) Close(ctx context.Context) error {
	defer w.standDown("it has stepped down")
	last := w.Barrier()
	return w.volume.waitUntil(ctx, w.life, func() bool { return w.reached.Covers(last) })
}

// Err says why the epoch has ended, if it has. Entries appended since then are
// dropped, and uncommitted ones may or may not be kept by the next primary.
func (w *Writer) Err() error {
	if w.life.Err() == nil {
		return nil
	}
	return context.Cause(w.life)
}

func (w *Writer) standDown(reason string) {
	w.volume.step(func(m *protocol.Machine) {
		if w.volume.writer == w {
			m.StandDown(reason)
		}
	})
}

// The methods below are called with the volume's mu held.

func (w *Writer) markDue() {
	if !w.due {
		w.due = true
		w.stopwatch.start(w.volume.progress.End + 1)
		w.offerIfReady()
	}
}

// readyToSeal reports whether the open block should be sealed now.
func (w *Writer) readyToSeal() bool {
	progress := &w.volume.progress
	return w.due && (progress.Committed == progress.End || len(w.open) >= earlySealBytes)
}

func (w *Writer) offerIfReady() {
	if w.readyToSeal() {
		w.volume.offerDiskWork()
	}
}

func (w *Writer) markDueLater() {
	if w.lazyTimer != nil {
		w.lazyTimer.Reset(lazyDelay)
		return
	}
	w.lazyTimer = time.AfterFunc(lazyDelay, func() {
		w.volume.mu.Lock()
		defer w.volume.mu.Unlock()
		if len(w.open) > 0 {
			w.markDue()
		}
	})
}

func (w *Writer) seal() {
	payload := w.open
	w.open, w.due = w.open[:0], false
	if w.life.Err() == nil {
		w.stopwatch.start(w.volume.progress.End + 1) // for one that has filled up before it was due
		w.volume.stepLocked(func(m *protocol.Machine) { m.Propose(payload) })
	}
}

func (w *Writer) progressed(progress protocol.Progress) {
	if progress.Leading != w.epoch {
		w.retire()
		return
	}
	w.reached = Mark{Block: progress.Committed, Round: progress.Round}
	w.stopwatch.stop(progress.Committed)
	w.full.Store(progress.UncommittedBytes > maxUncommittedBytes)
	w.offerIfReady()
}

func (w *Writer) retire() {
	w.end(errors.New(w.volume.machine.Ended()))
	w.volume.writer = nil
}

// swap tries one swap at a time. The machine asks again until the record changes.
func (w *Writer) swap(swap protocol.Swap) {
	if w.swapping {
		return
	}
	w.swapping = true
	v := w.volume
	v.workers.Go(func() {
		current, err := v.records.Swap(w.life, swap.Old, swap.Next)
		v.step(func(m *protocol.Machine) {
			w.swapping = false
			if err == nil {
				m.Learn(current)
			}
		})
	})
}

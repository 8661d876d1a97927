package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/sweep"
	"github.com/warrenmq/warren/replicate"
)

// volume is a Volume and the engine's account of it. It is zero in an engine that has none in its place.
type volume struct {
	Volume
	appended    replicate.Mark // of the last entry
	reached     replicate.Mark // the store has replayed this far
	lastQueueID store.QueueID
	behind      []*liveQueue // those with entries that the store has yet to replay
	// While grouping, entries are staged, and the first of them opens the group.
	grouping, groupOpen bool
	upkeep
}

// attach starts to replay and to sweep a volume.
func (e *Engine) attach(v *volume, name string, of Volume) {
	*v = volume{Volume: of, lastQueueID: of.Store.LastQueueID, upkeep: newUpkeep()}
	v.sweeper = sweep.Sweeper{Volume: of.Blocks, Store: of.Store, Host: sweepHost{e, v}, StepBytes: e.limits.SweepStepBytes}
	for _, blocks := range of.Store.Skipped { // before any entry that may give their numbers again
		e.recordLoss(v, store.Loss{Blocks: blocks})
	}
	e.run(name+" volume", func() error { return e.pump(v) })
	e.run("sweep the "+name+" volume", func() error { return e.maintain(v) })
}

func (v *volume) err() error {
	if v.Store == nil {
		return nil
	}
	return v.Store.Err()
}

func (v *volume) barrier() (mark replicate.Mark) {
	if v.Writer != nil {
		mark = v.Writer.Barrier()
	}
	return mark
}

// throttle lets go of the lock while a volume has much that is uncommitted.
func (e *Engine) throttle(ctx context.Context) (err error) {
	writers := [...]*replicate.Writer{e.home.Writer, e.scratch.Writer}
	e.unlocked(func() {
		for _, w := range writers {
			if w != nil && err == nil {
				err = w.Throttle(ctx)
			}
		}
	})
	return err
}

// commitOn lets go of the lock until a volume's store has all that was appended, and this node has shown that it was still the primary.
func (e *Engine) commitOn(ctx context.Context, v *volume) error {
	e.flush()
	barrier := v.barrier()
	return e.await(ctx, func() bool { return v.reached.Covers(barrier) })
}

// append takes an entry that was built on e.entry[:0], and what follows it.
func (e *Engine) append(v *volume, entry, tail []byte) replicate.Mark {
	e.entry = entry
	v.stage(entry)
	v.appended = v.Writer.Append(entry, tail)
	return v.appended
}

// appendLazily is append for an entry that nothing waits for.
func (e *Engine) appendLazily(v *volume, entry []byte) {
	e.entry = entry
	v.stage(entry)
	v.appended = v.Writer.AppendLazily(entry)
}

func (v *volume) stage(entry []byte) {
	if !v.grouping {
		return
	}
	if !v.groupOpen {
		v.groupOpen = true
		v.Writer.AppendLazily(store.AppendBegin(nil))
	}
	store.Stage(entry)
}

// atomically has all that write appends to home take effect together or not at
// all, however many blocks it fills. It must not flush or let go of the lock.
func (e *Engine) atomically(write func()) {
	home := e.home
	home.grouping = true
	write()
	opened := home.groupOpen
	home.grouping, home.groupOpen = false, false
	if opened {
		e.append(home, store.AppendCommit(e.entry[:0]), nil)
	}
}

// watch has q dispatched as the entries just appended for it commit.
func (q *liveQueue) watch() {
	if !q.watched {
		q.watched = true
		q.volume.behind = append(q.volume.behind, q)
	}
}

// pump replays a volume as it commits and lets go of what waited for that.
func (e *Engine) pump(v *volume) error {
	for progress := v.Writer.Reached(); ; {
		for block := v.Store.Applied + 1; block <= progress.Block; block++ {
			payload, err := v.Blocks.Read(block)
			if err != nil {
				return fmt.Errorf("read block %d: %w", block, err)
			}
			e.mu.Lock()
			if err = v.Store.Apply(payload); err == nil {
				v.Store.ReadKeys(v.Blocks)
			}
			due := v.Store.Due()
			e.mu.Unlock()
			if err != nil {
				return err
			}
			if due {
				e.checkpoint(v)
			}
			if v.sinceSweep += int64(len(payload)); v.sinceSweep >= e.limits.SweepStepBytes/2 || v.resting.Swap(false) {
				v.sinceSweep = 0
				wakeUp(v.wake)
			}
		}
		e.advance(v, progress)

		var err error
		if progress, err = v.Writer.Wait(e.life, progress); err != nil {
			return err
		}
	}
}

// advance acts on what the store has replayed: it dispatches the queues, and releases the outputs that waited.
func (e *Engine) advance(v *volume, progress replicate.Mark) {
	e.mu.Lock()
	defer e.mu.Unlock()
	v.reached = progress
	if len(v.unapplied) > 0 && !v.Store.InGroup() {
		v.unapplied = slices.DeleteFunc(v.unapplied, func(r replicate.Range) bool { return r.Through <= progress.Block })
	}
	v.behind = slices.DeleteFunc(v.behind, func(q *liveQueue) bool {
		if q.away {
			q.watched = false
			return true
		}
		stored := v.Store.Queues[q.ID]
		if stored != nil {
			q.SetIndex(&stored.Index)
			e.touch(q)
		}
		// A count of returns that is in a group takes effect only where that ends.
		q.watched = !q.deleted && (stored == nil || q.Uncommitted() || !progress.Covers(q.counted) || v.Store.InGroup())
		return !q.watched
	})
	if v == e.home && e.shares {
		e.spreadCommit()
	}
	e.releaseGated()
}

func (e *Engine) releaseGated() {
	e.gated = slices.DeleteFunc(e.gated, func(out *Outbox) bool {
		out.release()
		out.gated = len(out.waiting) > 0
		return !out.gated
	})
	e.flush()
}

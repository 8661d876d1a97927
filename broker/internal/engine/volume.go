package engine

import (
	"fmt"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/sweep"
	"github.com/warrenmq/warren/replicate"
)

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

func (e *Engine) newVolume(of Volume) *volume {
	v := &volume{Volume: of, lastQueueID: of.Store.LastQueueID, upkeep: newUpkeep()}
	v.sweeper = sweep.Sweeper{Volume: of.Blocks, Store: of.Store, Host: sweepHost{e, v}, StepBytes: e.limits.SweepStepBytes}
	return v
}

// ticket is the progress that an output waits for. The zero ticket waits for nothing.
type ticket struct {
	home, scratch replicate.Mark
	// unsealed stands for a barrier on home, which the next flush asks for.
	unsealed bool
}

// afterBarrier holds a reply until all that it saw or wrote is committed, and
// this node has shown that it was still the primary.
var afterBarrier = ticket{unsealed: true}

// afterWrites holds a reply that reveals no state, if any entry is uncommitted.
func (e *Engine) afterWrites() ticket {
	e.flush()
	return ticket{unsealed: !e.home.reached.Covers(e.home.appended)}
}

func (e *Engine) honours(t ticket) bool {
	return !t.unsealed && e.home.reached.Covers(t.home) && e.scratch.reached.Covers(t.scratch)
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
			err = v.Store.Apply(payload)
			due := v.Store.Due()
			e.mu.Unlock()
			if err != nil {
				return err
			}
			if due {
				e.checkpoint(v)
			}
			if v.sinceSweep += int64(len(payload)); v.sinceSweep >= e.limits.SweepStepBytes/2 {
				v.sinceSweep = 0
				raise(v.wake)
			}
		}
		e.advance(v, progress)

		var err error
		if progress, err = v.Writer.Wait(e.life, progress); err != nil {
			return err
		}
	}
}

func (e *Engine) advance(v *volume, progress replicate.Mark) {
	e.mu.Lock()
	defer e.mu.Unlock()
	v.reached = progress
	if len(v.unapplied) > 0 && !v.Store.InGroup() {
		v.unapplied = slices.DeleteFunc(v.unapplied, func(r replicate.Range) bool { return r.Through <= progress.Block })
	}
	v.behind = slices.DeleteFunc(v.behind, func(q *liveQueue) bool {
		stored := v.Store.Queues[q.ID]
		if stored != nil {
			q.SetIndex(&stored.Index)
			e.touch(q)
		}
		// A count of returns that is in a group takes effect only where that ends.
		q.watched = !q.deleted && (stored == nil || q.Uncommitted() || !progress.Covers(q.counted) || v.Store.InGroup())
		return !q.watched
	})
	e.gated = slices.DeleteFunc(e.gated, func(out *Outbox) bool {
		out.release()
		out.gated = len(out.waiting) > 0
		return !out.gated
	})
	e.flush()
}

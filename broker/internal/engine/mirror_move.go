package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/move"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// This file moves a queue between home and a volume of its own, on the node that
// leads both. The bulk is copied while the queue runs. The queue then stands still
// while the rest is, and one entry on home switches it over. Until that entry
// commits the source is whole, and after it no master of the source can start,
// since home's log appoints them all. So any successor just drops the other copy.

const (
	// SettleGrace is how long consumers have to settle what they hold, before their queue moves.
	SettleGrace = time.Second
	// moveStall is how long a move waits for one commit.
	moveStall = 5 * time.Second
	// moveRest is the pause after a move that failed.
	moveRest = 5 * time.Second
	// moveBatchBytes is half of what a copy may have uncommitted, so that no confirm waits behind much.
	moveBatchBytes = 1 << 20
)

var (
	errMoveOver  = errors.New("the queue or its volume has changed")
	errFewCopies = errors.New("its volume has fewer copies than home")
)

// MoveStep is called before each step of a move, with no lock held. Tests crash nodes there.
type MoveStep func(name string)

// MoveOut fills a volume, and switches the queue over to it. After an error the volume has been given up.
func (e *Engine) MoveOut(ctx context.Context, duty store.Mirrored, to *replicate.Writer, step MoveStep) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	q := e.movingQueue(duty)
	if q == nil || q.away {
		return errMoveOver
	}
	err := e.fillVolume(ctx, q, duty, &moveWriter{ctx: ctx, writer: to, engine: e}, step)
	if e.movingQueue(duty) != q {
		err = cmp.Or(err, errMoveOver)
	} else if !e.hasEnoughCopies(q, duty) {
		err = cmp.Or(err, errFewCopies)
	}
	if err != nil {
		e.abandonMoveOut(q, duty)
		return err
	}
	m := e.catalog.Mirrored[q.ID]
	m.Stage = store.Serving
	e.amendVolume(q, m)
	if q.volume == e.home {
		e.append(e.home, store.AppendClear(e.entry[:0], q.ID), nil)
	} else {
		e.append(e.scratch, store.AppendDeleteQueue(e.entry[:0], q.ID), nil)
	}
	e.unseal(q)
	return e.commitOn(e.life, e.home)
}

// movingQueue returns the queue of a move that may go on.
func (e *Engine) movingQueue(duty store.Mirrored) *liveQueue {
	m := e.catalog.Mirrored[duty.Queue]
	if e.role != leader || e.phase != serving || TermOf(m) != TermOf(duty) || m.Homeward != duty.Homeward || m.Life != e.self.Life {
		return nil
	}
	return e.queues[duty.Queue]
}

func (e *Engine) hasEnoughCopies(q *liveQueue, duty store.Mirrored) bool {
	return e.updatePlanner().Covers(e.catalog.Mirrored[q.ID], e.wishOf(q), duty.Record.InSync)
}

func (e *Engine) fillVolume(ctx context.Context, q *liveQueue, duty store.Mirrored, to *moveWriter, step MoveStep) error {
	c := move.Copy{Queue: q.ID, Source: move.Source{Lock: &e.mu, Store: q.volume.Store, Blocks: q.volume.Blocks}, Target: to}
	founding := store.AppendQueue(store.AppendFormat(nil), q.QueueDefinition)
	return e.inSteps(step,
		moveStage{"found", func() error { _, err := to.Append(founding, nil); return cmp.Or(err, e.settleVolume(ctx, q.volume)) }},
		moveStage{"copy", c.Bulk},
		moveStage{"seal", func() error { return e.seal(ctx, q, duty) }},
		moveStage{"settle", func() error { return e.settleVolume(ctx, q.volume) }},
		moveStage{"finish", c.Finish},
		moveStage{"complete", to.commit},
		moveStage{"switch", ctx.Err},
	)
}

type moveStage struct {
	name string
	run  func() error
}

// inSteps lets go of the lock until all have run, or one has failed.
func (e *Engine) inSteps(step MoveStep, stages ...moveStage) (err error) {
	e.unlocked(func() {
		for _, stage := range stages {
			step(stage.name)
			if err = stage.run(); err != nil {
				err = fmt.Errorf("%s: %w", stage.name, err)
				return
			}
		}
	})
	return err
}

// settleVolume returns once a volume's store has all that was appended before the call.
func (e *Engine) settleVolume(ctx context.Context, v *volume) error {
	ctx, cancel := context.WithTimeout(ctx, moveStall)
	defer cancel()
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.commitOn(ctx, v)
}

// seal lets go of a queue. Its consumers go on through taps, and what they still hold will come again.
func (e *Engine) seal(ctx context.Context, q *liveQueue, duty store.Mirrored) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.awaitFor(ctx, moveStall, func() bool { return q.deleted || e.hasEnoughCopies(q, duty) }) != nil {
		return cmp.Or(ctx.Err(), errFewCopies)
	}
	e.pauseQueue(ctx, q, SettleGrace)
	if err := e.awaitFor(ctx, moveStall, func() bool { return q.letters == 0 }); err != nil || q.deleted {
		return cmp.Or(err, errMoveOver)
	}
	e.flush()
	q.away, q.sealed = true, true
	gone := e.closedTap(q).standIn
	for s := range e.sessions {
		for _, ch := range s.channels {
			ch.detachDeliveries(q, gone)
		}
	}
	for _, c := range slices.Clone(q.consumers.members) {
		q.removeConsumer(c)
		e.subscribeThroughTap(c, q)
	}
	e.cancelReminder(&q.upkeep)
	delete(q.volume.withUnreadable, q)
	q.Queue, q.receipts, q.keys, q.parked, q.unreadable = noMessages, store.Receipts{}, nil, parked{}, nil
	return nil
}

func (ch *channel) detachDeliveries(q, gone *liveQueue) {
	if s := ch.session; s.guest != nil && s.guest.queue == q {
		ch.dropGuest(errAway)
	}
	for i := 0; q.unacked > 0 && i < len(ch.unacked.deliveries); i++ {
		if d := &ch.unacked.deliveries[i]; d.queue == q {
			d.queue, q.unacked, gone.unacked = gone, q.unacked-1, gone.unacked+1
		}
	}
}

func (e *Engine) unseal(q *liveQueue) {
	q.sealed, q.paused = false, false
	e.unsealing.notify()
	e.touch(q)
	e.flush()
}

func (e *Engine) abandonMoveOut(q *liveQueue, duty store.Mirrored) {
	if q.deleted || e.phase == stopped {
		return
	}
	// Its last entries must be in the store that it is claimed from.
	if q.sealed && e.commitOn(e.life, q.volume) == nil && !q.deleted {
		e.claim(q)
	}
	if q.placement.restUntil = e.uptime + moveRest; e.catalog.Mirrored[q.ID].Volume == duty.Volume {
		e.unmirror(q)
	}
	e.unseal(q)
}

// MoveIn copies a queue from its master on this node, and gives up its volume. The master may have been retired, whatever the outcome.
func (e *Engine) MoveIn(ctx context.Context, duty store.Mirrored, from *Engine, step MoveStep) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	q := e.movingQueue(duty)
	if q == nil {
		return errMoveOver
	}
	undo := store.AppendClear(nil, q.ID)
	if q.volume == e.scratch {
		undo = store.AppendDeleteQueue(nil, q.ID)
		e.append(e.scratch, store.AppendQueue(e.entry[:0], q.QueueDefinition), nil)
	}
	to := &moveWriter{ctx: ctx, writer: q.volume.Writer, engine: e, on: q.volume}
	c := move.Copy{Queue: q.ID, Source: move.Source{Lock: &from.mu, Store: from.home.Store, Blocks: from.home.Blocks}, Target: to}
	err := e.inSteps(step,
		moveStage{"copy", c.Bulk},
		moveStage{"seal", func() error { return from.retireForGood(ctx) }},
		moveStage{"finish", c.Finish},
		moveStage{"complete", func() error { return e.settleVolume(ctx, q.volume) }},
		moveStage{"switch", ctx.Err},
	)
	if e.movingQueue(duty) != q {
		err = cmp.Or(err, errMoveOver)
	}
	if err != nil {
		if q.placement.restUntil = e.uptime + moveRest; e.phase != stopped {
			e.append(q.volume, undo, nil)
		}
		return err
	}
	e.unmirror(q)
	e.claim(q)
	return e.commitOn(e.life, e.home)
}

// retireForGood fails if the volume still has dead letters in transit, which would go with it.
func (e *Engine) retireForGood(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, SettleGrace+moveStall)
	defer cancel()
	if err := e.Retire(ctx, SettleGrace); err != nil {
		return err
	}
	for _, q := range e.home.Store.Queues {
		if q.InTransit() && q.Index.Lane(0).Len() > 0 {
			return errors.New("some of its dead letters have yet to reach their queues")
		}
	}
	return nil
}

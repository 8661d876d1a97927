package engine

import (
	"context"
	"errors"
	"time"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/plan"
	"github.com/warrenmq/warren/broker/internal/store"
)

// masterStepBytes is the least that a trim frees on a volume of which a node may have thousands.
const masterStepBytes = 4 << 20

// masterState is the part of an engine whose role is master.
type masterState struct {
	epoch   uint64
	isSpool bool
	// deleted is closed when its queue is.
	deleted chan struct{}
}

// newMaster lets prepare finish the engine before that does anything.
func (e *Engine) newMaster(on Volume, prepare func(*Engine)) *Engine {
	limits := e.limits
	limits.SweepStepBytes = min(limits.SweepStepBytes, masterStepBytes)
	m := newEngine(master, limits, e.log)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.front, m.deleted = e, make(chan struct{})
	m.attach(m.home, "queue's", on)
	m.tick()
	m.adoptTransits(m.home)
	prepare(m)
	m.flush()
	return m
}

// StartMaster serves a mirrored queue from its volume, as Start does home, until Stop or Retire.
func (e *Engine) StartMaster(duty store.Mirrored, on Volume) (*Engine, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	known := e.queues[duty.Queue]
	if known == nil || e.phase == stopped {
		return nil, errors.New("the queue is deleted")
	}
	m := e.newMaster(on, func(m *Engine) {
		if m.epoch = duty.Record.Epoch; on.Store.Queues[duty.Queue] == nil {
			close(m.deleted)
			return
		}
		q := m.listQueue(&vhost{name: known.Vhost, queues: map[string]*liveQueue{}}, known.QueueDefinition)
		q.recorded, q.policy = true, known.policy
		m.claim(q)
		m.reconfigureQueue(q)
	})
	e.masters[duty.Volume] = m
	e.opened(peer.Site{Volume: duty.Volume})
	context.AfterFunc(m.life, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.masters[duty.Volume] == m {
			delete(e.masters, duty.Volume)
		}
	})
	return m, nil
}

// passOnPolicy follows a change to the policy of a front's queue.
func (e *Engine) passOnPolicy(q *liveQueue, wish plan.Wish) {
	if q.Exclusive() {
		return
	}
	duty, mirrored := e.catalog.Mirrored[q.ID]
	if q.placement.wish = wish; mirrored || wish.Mode != "" {
		e.reconsider(q)
	}
	if !mirrored {
		return
	}
	e.moves++ // for Duties
	if m := e.masters[duty.Volume]; m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		if own := m.queues[q.ID]; own != nil {
			own.policy = q.policy
			m.reconfigureQueue(own)
			m.flush()
		}
	}
}

// Deleted is closed once a master's queue is. Its last dead letters may still be in transit.
func (e *Engine) Deleted() <-chan struct{} { return e.deleted }

// AwaitTransit returns once nothing is in transit, and that is committed.
func (e *Engine) AwaitTransit(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.await(ctx, func() bool { return e.letters.done == e.letters.posted && e.transits.idle() }); err != nil {
		return err
	}
	return e.commitOn(ctx, e.home)
}

// AwaitTurnover returns once the messages that a master's queue has now are gone.
func (e *Engine) AwaitTurnover(ctx context.Context, id store.QueueID) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var ends []store.Seq
	if q := e.queues[id]; q != nil {
		for priority := range q.Lanes() {
			ends = append(ends, q.End(uint8(priority)))
		}
	}
	return e.await(ctx, func() bool {
		stored := e.home.Store.Queues[id]
		for priority := 0; stored != nil && priority < len(ends); priority++ {
			if first, _, found := stored.Index.Lane(uint8(priority)).Peek(0); found && first < ends[priority] {
				return false
			}
		}
		return true
	})
}

// Retire stops a master with all that it took committed and confirmed. Its consumers
// have the given time to settle what they hold, which the next master delivers again.
func (e *Engine) Retire(ctx context.Context, grace time.Duration) error {
	defer e.Stop(errNotServing)
	e.mu.Lock()
	for _, q := range e.queues {
		e.pauseQueue(ctx, q, grace)
	}
	e.mu.Unlock()
	return e.Drain(ctx)
}

// pauseQueue stops a queue's deliveries, and gives its consumers and its dead letters some time.
func (e *Engine) pauseQueue(ctx context.Context, q *liveQueue, grace time.Duration) {
	q.paused = true
	_ = e.awaitFor(ctx, grace, func() bool { return q.unacked == 0 && q.letters == 0 && e.transits.idle() })
}

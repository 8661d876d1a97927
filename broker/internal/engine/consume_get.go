package engine

import (
	"context"

	"github.com/warrenmq/warren/broker/internal/wire"
)

func (ch *channel) get(ctx context.Context, m *wire.BasicGet) *wire.Exception {
	e := ch.engine
	q, err := ch.findQueue(m.Queue)
	if err != nil {
		return err
	}
	e.markUsed(q)
	e.touch(q)
	e.flush()
	// A message that was published before the get must not be missed.
	published := q.volume.appended
	interrupted := e.await(ctx, func() bool {
		return q.deleted || q.away || !q.overdue && !q.paused && (q.Front() != nil || q.Ready() == 0 || q.volume.reached.Covers(published))
	})
	if interrupted != nil || e.phase != serving || ch.closing.Load() || ch.session.status.evicted {
		return nil //nolint:nilerr // the channel or more is ending, and nobody is to be told
	}
	if q.away {
		return ch.getAway(ctx, q, m.NoAck)
	}
	ch.fetch(q, m.NoAck)
	return nil
}

// fetch answers a get.
func (ch *channel) fetch(q *liveQueue, noAck bool) {
	e, head := ch.engine, q.Head()
	if head == nil || q.deleted {
		ch.noteOn(q, onGetEmpty)
		ch.reply(&wire.BasicGetEmpty{}, afterBarrier)
		return
	}

	var marked ticket
	if !q.Deliverable(head) {
		e.raiseMark(q, head.Seq.Priority(), 1)
		marked = afterBarrier
	}
	out := ch.handOut(q, head, nil, noAck)
	e.prune(q)
	out.Kind, out.Remaining = Fetched, uint32(q.Ready())
	ch.session.Outbox.push(ch, out, marked)
	e.touch(q)
}

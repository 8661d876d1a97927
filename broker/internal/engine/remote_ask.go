package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// This file has other engines answer a client's methods.

// checkUp refuses a queue that has had no master for too long.
func (e *Engine) checkUp(q *liveQueue) *wire.Exception {
	if site, down := e.siteOf(q); down {
		return wire.Errorf(wire.NotFound, "home node '%s' of durable %v is down or inaccessible", site.Node, q)
	}
	return nil
}

// askQueue has the engine that holds a queue answer one method.
func askQueue[Reply wire.Method](ctx context.Context, e *Engine, q *liveQueue, m wire.Method, operator bool) (reply Reply, _ *wire.Exception) {
	t, refusal := e.askThrough(ctx, nil, q, m, operator)
	if refusal != nil {
		return reply, refusal
	}
	t.close()
	reply, expected := t.reply.(Reply)
	if !expected {
		return reply, wire.Errorf(wire.InternalError, "%s answered '%v' with '%v'", t.site.Node, wire.IDOf(m), wire.IDOf(t.reply))
	}
	return reply, nil
}

// askThrough repeats a method until some master has answered. It uses t while that lasts, and returns the tap with the reply.
func (e *Engine) askThrough(ctx context.Context, t *tap, q *liveQueue, m wire.Method, operator bool) (*tap, *wire.Exception) {
	for try := 0; ; try++ {
		switch {
		case ctx.Err() != nil || e.phase == stopped:
			return nil, interruption(errNotServing)
		case q.deleted || q.forReplies && try > 0:
			return nil, q.vhost.errNo("queue", q.Name)
		case e.checkUp(q) != nil:
			return nil, e.checkUp(q)
		case t == nil || t.closed:
			t = e.openTap(q, try, operator)
		}
		if t.request(m); t.awaitReplies(ctx) {
			return t, nil
		}
		switch t.close(); {
		case t.refusal == nil || q.forReplies:
		case t.refusal.Code != wire.NotFound:
			return nil, t.refusal
		default: // its master has deleted it, and home is about to
			_ = e.await(ctx, func() bool { return q.deleted })
		}
	}
}

func (ch *channel) getAway(ctx context.Context, q *liveQueue, noAck bool) *wire.Exception {
	if ch.getter != nil && ch.getter.queue != q {
		ch.retireGetter()
	}
	former := ch.getter
	ch.getter = nil
	t, refusal := ch.engine.askThrough(ctx, former, q, &wire.BasicGet{Queue: tappedName, NoAck: noAck}, ch.session.isAdmin)
	if refusal != nil {
		ch.getter = former
		ch.retireGetter()
		return refusal
	}
	ok, found := t.reply.(*wire.BasicGetOk)
	switch ch.getter = t; {
	case ch.closing.Load():
		ch.retireGetter()
	case !found:
		ch.noteOn(q, onGetEmpty)
		ch.reply(&wire.BasicGetEmpty{}, ticket{})
	default:
		out := ch.pass(t.fetched, nil, noAck)
		out.Kind, out.Remaining, t.lastTag, t.fetched = Fetched, ok.MessageCount, t.fetched.tag, tapDelivery{}
		ch.session.Outbox.push(ch, out, ticket{})
	}
	return nil
}

func (ch *channel) retireGetter() {
	if t := ch.getter; t != nil {
		ch.getter = nil
		t.retire()
	}
}

func (s *Session) mustSync(t *tap) {
	if _, noted := s.unsynced[t]; noted || t.closed {
		return
	}
	if s.unsynced == nil {
		s.unsynced = map[*tap]struct{}{}
	}
	if n := len(s.unsynced); n&(n-1) == 0 { // now and then, since a client may never ask
		maps.DeleteFunc(s.unsynced, func(t *tap, _ struct{}) bool { return t.closed })
	}
	s.unsynced[t] = struct{}{}
}

// awaitTaps lets go of the lock until their hosts have committed the session's verdicts, or cannot be reached.
func (s *Session) awaitTaps(ctx context.Context) {
	if len(s.unsynced) == 0 {
		return
	}
	e, taps := s.engine, slices.Collect(maps.Keys(s.unsynced))
	clear(s.unsynced)
	for _, t := range taps {
		t.request(probe)
	}
	for _, t := range taps {
		requests := t.requests
		_ = e.awaitOn(ctx, &t.changed, func() bool { return t.replies >= requests || t.closed || !t.connected || e.view.Isolated })
	}
}

func (s *Session) awaitRequeues(ctx context.Context) {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	if s.nacked = false; s.requeuedAway {
		s.requeuedAway = false
		s.awaitTaps(ctx)
	}
}

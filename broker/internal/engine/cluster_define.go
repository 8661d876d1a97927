package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// errForHome is what a follower's handler returns in place of changing a definition.
var errForHome = wire.Errorf(wire.InternalError, "only home's primary changes definitions")

// Definition is a client's method, which its own node has found it has the right to use.
type Definition struct {
	Vhost   string
	Session uint64
	// Frame holds the method. Name is that of what it declares, and LastQueue is the channel's.
	Frame, Name, LastQueue []byte
}

// Defined is the outcome of a Definition.
type Defined struct {
	Position
	Refusal *wire.Exception
}

// defineAtHome has home's primary carry out a method. Handled once more, it then finds nothing left to change.
func (ch *channel) defineAtHome(ctx context.Context, m wire.Method) *wire.Exception {
	s := ch.session
	d := Definition{Vhost: s.vhost.name, Session: s.owner.Session, Name: []byte(ch.declaring.name), LastQueue: []byte(ch.lastQueue)}
	// Home must not take the declaration for one of a queue that has gone here.
	if err := ch.engine.awaitReports(ctx); err != nil {
		return interruption(err)
	}
	if err := ch.engine.define(ctx, d, m); err != nil || ch.closing.Load() || s.status.evicted {
		return err
	}
	if err := ch.handle(ctx, m); err != errForHome {
		return err
	}
	// Somebody has undone it since.
	switch m := m.(type) {
	case *wire.QueueDeclare:
		ch.lastQueue = ch.declaring.name
		ch.answer(m.NoWait, &wire.QueueDeclareOk{Queue: ch.lastQueue})
	case *wire.QueueBind:
		ch.answer(m.NoWait, &wire.QueueBindOk{})
	case *wire.QueueUnbind:
		ch.answer(false, &wire.QueueUnbindOk{})
	case *wire.ExchangeDeclare:
		ch.answer(m.NoWait, &wire.ExchangeDeclareOk{})
	case *wire.ExchangeDelete:
		ch.answer(m.NoWait, &wire.ExchangeDeleteOk{})
	case *wire.ExchangeBind:
		ch.answer(m.NoWait, &wire.ExchangeBindOk{})
	case *wire.ExchangeUnbind:
		ch.answer(m.NoWait, &wire.ExchangeUnbindOk{})
	}
	return nil
}

func (e *Engine) define(ctx context.Context, d Definition, m wire.Method) *wire.Exception {
	var frames wire.Encoder
	var encoded bytes.Buffer
	frames.Method(peer.Channel, m)
	if err := frames.Flush(&encoded); err != nil {
		return wire.Errorf(wire.InternalError, "%v", err)
	}
	d.Frame = encoded.Bytes()
	outcome, err := callHome[Defined](ctx, e, "Define", d)
	if err == nil {
		err = e.awaitLearning(ctx, outcome.Position)
	}
	return cmp.Or(interruption(err), outcome.Refusal)
}

// Define runs the method on a channel whose replies go nowhere.
func (a *homeService) Define(d Definition, outcome *Defined) (err error) {
	e := a.engine
	frame, err := wire.NewReader(bytes.NewReader(d.Frame), peer.MaxFrameBytes).Next()
	if err != nil {
		return err
	}
	m, malformed := new(wire.Decoder).Method(frame.Payload)
	if malformed != nil {
		return malformed
	}
	e.mu.Lock()
	v := e.vhosts[d.Vhost]
	e.mu.Unlock()
	if v == nil {
		outcome.Refusal = wire.Errorf(wire.ConnectionForced, "vhost '%s' is deleted", d.Vhost)
		return a.Position(struct{}{}, &outcome.Position)
	}
	s := e.newSession(Client{Vhost: d.Vhost}, v)
	s.owner = store.Owner{Host: a.from, Session: d.Session}
	ch := s.addChannel(peer.Channel)
	ch.declaring.name, ch.lastQueue = string(d.Name), string(d.LastQueue)

	outcome.Refusal = ch.matchAndLock(m)
	defer e.mu.Unlock()
	switch declaration, ofQueue := m.(*wire.QueueDeclare); {
	case e.phase != serving || e.vhosts[d.Vhost] != v || a.open.Err() != nil: // its repeat may have been answered, and undone since
		return errNotServing
	case outcome.Refusal != nil:
	case ofQueue:
		_, outcome.Refusal = ch.ensureQueue(declaration)
	default:
		outcome.Refusal = ch.handle(a.open, m)
	}
	outcome.Position, err = e.position(a.open)
	return err
}

// Deletion is a queue that the engine which had it has deleted.
type Deletion struct {
	Queue  store.QueueID
	Volume store.VolumeID
}

// reportDeletion has home drop the definition of an exclusive queue.
func (e *Engine) reportDeletion(q *liveQueue) {
	if e.phase == stopped {
		return
	}
	e.deletions++
	turn := e.deletions
	e.pumps.Go(func() {
		if e.ReportDeletion(e.life, Deletion{Queue: q.ID}) != nil {
			return
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.await(e.life, func() bool { return e.reported == turn-1 }) == nil {
			e.reported = turn
			e.notify()
		}
	})
}

// ReportDeletion returns once home has dropped the queue's definition.
func (e *Engine) ReportDeletion(ctx context.Context, d Deletion) error {
	return e.tellHome(ctx, "Delete", d)
}

func (e *Engine) tellHome(ctx context.Context, method string, news any) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, err := callHome[Position](ctx, e, method, news)
	return err
}

// awaitReports keeps a client from hearing that a queue is gone while another node could still find it.
func (e *Engine) awaitReports(ctx context.Context) error {
	deletions := e.deletions
	return e.await(ctx, func() bool { return e.reported >= deletions || e.view.Isolated })
}

// Delete drops the definition of a queue that is gone.
func (a *homeService) Delete(d Deletion, at *Position) error {
	return a.change(at, func(e *Engine) {
		if q := e.queues[d.Queue]; q != nil && q.away && !q.sealed && e.catalog.Mirrored[q.ID].Volume == d.Volume {
			e.deleteQueue(q)
		}
	})
}

// declareDurable sees that a queue exists.
func (e *Engine) declareDurable(ctx context.Context, vhost, name string) error {
	refusal := e.define(ctx, Definition{Vhost: vhost, Name: []byte(name)}, &wire.QueueDeclare{Queue: name, Durable: true, Arguments: wire.Table{}})
	if refusal != nil {
		return errors.Join(ctx.Err(), fmt.Errorf("declare queue %q: %w", name, refusal))
	}
	return nil
}

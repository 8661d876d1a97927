package engine

import (
	"cmp"
	"context"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

func errNoLastQueue() *wire.Exception {
	return wire.Errorf(wire.NotFound, "no previously declared queue")
}

func (q *liveQueue) errLocked() *wire.Exception {
	return wire.Errorf(wire.ResourceLocked, "cannot obtain exclusive access to locked %v. It could be originally declared "+
		"on another connection or the exclusive property value does not match that of the original declaration.", q)
}

// lookUpQueue returns the queue, if it exists and this connection may use it.
func (ch *channel) lookUpQueue(name string) (*liveQueue, *wire.Exception) {
	if g := ch.session.guest; g != nil && g.taps {
		return g.tapped(), nil
	}
	name = cmp.Or(name, ch.lastQueue)
	switch q := ch.session.vhost.queues[name]; {
	case name == "":
		return nil, errNoLastQueue()
	case q != nil && q.Exclusive() && q.Owner != ch.session.owner:
		return nil, q.errLocked()
	default:
		return q, nil
	}
}

// findQueue is lookUpQueue for a queue that must exist.
func (ch *channel) findQueue(name string) (*liveQueue, *wire.Exception) {
	q, err := ch.lookUpQueue(name)
	if q == nil && err == nil {
		err = ch.session.vhost.errNo("queue", cmp.Or(name, ch.lastQueue))
	}
	return q, err
}

func (ch *channel) declareQueue(ctx context.Context, m *wire.QueueDeclare) *wire.Exception {
	if injects(m) {
		if err := ch.beginInjection(m.Queue); err != nil {
			return err
		}
	}
	if strings.HasPrefix(m.Queue, replyPseudoQueue) {
		return ch.declareReplyQueue(ctx, m)
	}
	if m.Passive && m.Queue == "" { // here, the empty name does not stand for the last queue
		return ch.session.vhost.errNo("queue", "")
	}
	declare := ch.ensureQueue
	if m.Passive {
		declare = func(m *wire.QueueDeclare) (*liveQueue, *wire.Exception) { return ch.findQueue(m.Queue) }
	}
	for {
		q, err := declare(m)
		if err != nil {
			return err
		}
		ok, err := ch.engine.declareOk(ctx, q)
		if err == nil {
			ch.lastQueue = q.Name
			ch.answer(m.NoWait, ok)
		}
		if err == nil && !m.Passive && !ch.session.client.Monitor {
			ch.engine.churn.QueuesDeclared++
		}
		if err == nil || !q.deleted { // otherwise it has just gone, and may have to be made anew
			return err
		}
	}
}

// declareOk is a declaration's use of a queue. A minority does not know how much is in one that is away.
func (e *Engine) declareOk(ctx context.Context, q *liveQueue) (*wire.QueueDeclareOk, *wire.Exception) {
	if q.away && !e.view.Isolated {
		return askQueue[*wire.QueueDeclareOk](ctx, e, q, probe, false)
	}
	e.markUsed(q)
	return &wire.QueueDeclareOk{Queue: q.Name, MessageCount: uint32(q.Ready()), ConsumerCount: uint32(len(q.consumers.members))}, nil
}

func (ch *channel) ensureQueue(m *wire.QueueDeclare) (*liveQueue, *wire.Exception) {
	vhost, name := ch.session.vhost, m.Queue
	if strings.HasPrefix(name, reservedPrefix) {
		return nil, errReservedName("queue", name)
	}
	if name == "" {
		name = ch.declaring.name
	}
	var owner store.Owner
	if m.Exclusive {
		owner = ch.session.owner
	}
	q := vhost.queues[name]
	if q == nil {
		return ch.createQueue(name, owner, m)
	}
	if q.Owner != owner {
		return nil, q.errLocked()
	}
	return q, q.checkEquivalent(m)
}

func (q *liveQueue) checkEquivalent(m *wire.QueueDeclare) *wire.Exception {
	same := settings.Equivalence{Of: q}
	settings.Compare(&same, "durable", m.Durable, !q.Transient)
	settings.Compare(&same, "auto_delete", m.AutoDelete, q.AutoDelete)
	same.QueueArguments(m.Arguments, decodeArguments(q.Arguments))
	return same.Err
}

func (ch *channel) createQueue(name string, owner store.Owner, m *wire.QueueDeclare) (*liveQueue, *wire.Exception) {
	e, vhost := ch.engine, ch.session.vhost
	arguments, err := encodeArguments(m.Arguments)
	if err = cmp.Or(err, settings.CheckQueue(m, vhost.describe("queue", name))); err != nil {
		return nil, err
	}
	if e.role == follower {
		return nil, errForHome
	}
	if limit := min(e.limits.Queues, e.limitOf(store.Grantee{Vhost: vhost.name}, admin.MaxQueues)); len(vhost.queues) >= limit {
		return nil, vhost.errFull("declare queue", name, "queue", limit)
	}
	if !ch.session.client.Monitor {
		e.churn.QueuesCreated++
	}
	e.home.lastQueueID++
	q := e.listQueue(vhost, store.QueueDefinition{
		ID: e.home.lastQueueID, Vhost: vhost.name, Name: name, AutoDelete: m.AutoDelete, Arguments: arguments, Transient: !m.Durable, Owner: owner,
	})
	if q.recorded = q.Lasting() || e.shares && !ch.session.client.Monitor; q.recorded {
		e.append(e.home, store.AppendQueue(e.entry[:0], q.QueueDefinition), nil)
	}
	e.applyQueuePolicy(q, ch.declaring.policies)
	switch {
	case q.Exclusive():
		e.placeExclusive(q)
	case e.foundMirrored(q, ch.session.owner.Node):
	case q.Transient:
		e.declareOn(q)
	default:
		e.claimNew(q)
	}
	return q, nil
}

func (ch *channel) deleteQueue(ctx context.Context, m *wire.QueueDelete) *wire.Exception {
	e, ok := ch.engine, &wire.QueueDeleteOk{}
	q, err := ch.lookUpQueue(m.Queue)
	if q != nil {
		ok, err = e.deleteIf(ctx, q, m, ch.session.isOperator())
	}
	if err == nil {
		ch.answer(m.NoWait, ok)
	}
	return err
}

// deleteIf counts all that a queue holds for an operator, and only its ready messages for a client.
func (e *Engine) deleteIf(ctx context.Context, q *liveQueue, m *wire.QueueDelete, operator bool) (ok *wire.QueueDeleteOk, err *wire.Exception) {
	switch {
	case q.away:
		ok, err = askQueue[*wire.QueueDeleteOk](ctx, e, q, &wire.QueueDelete{Queue: tappedName, IfEmpty: m.IfEmpty, IfUnused: m.IfUnused}, operator)
		if err != nil && q.deleted {
			return &wire.QueueDeleteOk{}, nil
		} else if err != nil {
			return nil, err
		}
		return ok, interruption(e.await(ctx, func() bool { return q.deleted }))
	case m.IfEmpty && (q.Ready()+len(q.unreadable) > 0 || operator && q.held()+q.letters > 0):
		return nil, wire.Errorf(wire.PreconditionFailed, "%v not empty", q)
	case m.IfUnused && len(q.consumers.members) > 0:
		return nil, wire.Errorf(wire.PreconditionFailed, "%v in use", q)
	}
	ok = &wire.QueueDeleteOk{MessageCount: uint32(q.Ready())}
	e.deleteQueue(q)
	return ok, interruption(e.awaitReports(ctx))
}

func (ch *channel) purgeQueue(ctx context.Context, m *wire.QueuePurge) *wire.Exception {
	q, err := ch.findQueue(m.Queue)
	if err != nil {
		return err
	}
	ok, err := ch.engine.purgeAnywhere(ctx, q)
	if err == nil {
		ch.answer(m.NoWait, ok)
	}
	return err
}

func (e *Engine) purgeAnywhere(ctx context.Context, q *liveQueue) (*wire.QueuePurgeOk, *wire.Exception) {
	if q.away {
		return askQueue[*wire.QueuePurgeOk](ctx, e, q, &wire.QueuePurge{Queue: tappedName}, false)
	}
	ok := &wire.QueuePurgeOk{MessageCount: uint32(q.Ready())}
	e.purge(q)
	return ok, nil
}

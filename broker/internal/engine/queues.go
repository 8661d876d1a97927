package engine

import (
	"cmp"
	"strings"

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
	name = cmp.Or(name, ch.lastQueue)
	switch q := ch.session.vhost.queues[name]; {
	case name == "":
		return nil, errNoLastQueue()
	case q != nil && q.owner != nil && q.owner != ch.session:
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

func (ch *channel) declareQueue(m *wire.QueueDeclare) *wire.Exception {
	if strings.HasPrefix(m.Queue, replyPseudoQueue) {
		return ch.declareReplyQueue(m)
	}
	if m.Passive && m.Queue == "" { // here, the empty name does not stand for the last queue
		return ch.session.vhost.errNo("queue", "")
	}
	declare := ch.ensureQueue
	if m.Passive {
		declare = func(m *wire.QueueDeclare) (*liveQueue, *wire.Exception) { return ch.findQueue(m.Queue) }
	}
	q, err := declare(m)
	if err != nil {
		return err
	}
	ch.lastQueue = q.Name
	ch.engine.use(q)
	ch.answer(m.NoWait, &wire.QueueDeclareOk{Queue: q.Name, MessageCount: uint32(q.Ready()), ConsumerCount: uint32(len(q.consumers.members))})
	return nil
}

func (ch *channel) ensureQueue(m *wire.QueueDeclare) (*liveQueue, *wire.Exception) {
	vhost, name := ch.session.vhost, m.Queue
	if strings.HasPrefix(name, reservedPrefix) {
		return nil, errReservedName("queue", name)
	}
	if name == "" {
		name = ch.vetted.name
	}
	var owner *Session
	if m.Exclusive {
		owner = ch.session
	}
	q := vhost.queues[name]
	if q == nil {
		return ch.createQueue(name, owner, m)
	}
	if q.owner != owner {
		return nil, q.errLocked()
	}
	same := settings.Equivalence{Of: q}
	settings.Compare(&same, "durable", m.Durable, q.durable)
	settings.Compare(&same, "auto_delete", m.AutoDelete, q.AutoDelete)
	same.QueueArguments(m.Arguments, decodeArguments(q.Arguments))
	return q, same.Err
}

func (ch *channel) createQueue(name string, owner *Session, m *wire.QueueDeclare) (*liveQueue, *wire.Exception) {
	e, vhost := ch.engine, ch.session.vhost
	arguments, err := encodeArguments(m.Arguments)
	if err = cmp.Or(err, settings.CheckQueue(m, vhost.describe("queue", name))); err != nil {
		return nil, err
	}
	if len(vhost.queues) >= e.limits.Queues {
		return nil, vhost.errFull("declare queue", name, "queue", e.limits.Queues)
	}
	on := e.scratch
	if m.Durable && owner == nil {
		on = e.home
	}
	q := e.newQueue(vhost, on, store.QueueDefinition{Name: name, AutoDelete: m.AutoDelete, Arguments: arguments})
	q.durable, q.owner, vhost.queues[name] = m.Durable, owner, q
	if owner != nil {
		owner.exclusive[q] = struct{}{}
	}
	e.applyQueuePolicy(q, ch.vetted.policies)
	return q, nil
}

func (ch *channel) deleteQueue(m *wire.QueueDelete) *wire.Exception {
	var ok wire.QueueDeleteOk
	switch q, err := ch.lookUpQueue(m.Queue); {
	case err != nil:
		return err
	case q == nil:
	case m.IfEmpty && q.Ready()+len(q.unreadable) > 0:
		return wire.Errorf(wire.PreconditionFailed, "%v not empty", q)
	case m.IfUnused && len(q.consumers.members) > 0:
		return wire.Errorf(wire.PreconditionFailed, "%v in use", q)
	default:
		ok.MessageCount = uint32(q.Ready())
		ch.engine.deleteQueue(q)
	}
	ch.answer(m.NoWait, &ok)
	return nil
}

func (ch *channel) purgeQueue(m *wire.QueuePurge) *wire.Exception {
	q, err := ch.findQueue(m.Queue)
	if err != nil {
		return err
	}
	ch.answer(m.NoWait, &wire.QueuePurgeOk{MessageCount: uint32(q.Ready())})
	ch.engine.purge(q)
	return nil
}

func (e *Engine) purge(q *liveQueue) {
	q.removed = append(q.removed, q.Purge()...)
	q.purgeParked()
	for _, aside := range q.unreadable {
		q.remove(aside.Seq)
	}
	q.unreadable = nil
	e.touch(q)
}

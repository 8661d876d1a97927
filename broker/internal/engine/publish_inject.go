package engine

import (
	"github.com/warrenmq/warren/broker/internal/access"
	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// This file lets an administrator put messages that come from another broker's queue into one
// queue here, as they are. Their exchange and routing key are kept, and not routed by.

// injection is what a channel has once its publishes all go to one queue.
type injection struct {
	queue string
	// refused is set for good by the first refusal, so that no message overtakes that one.
	refused bool
	route   [1]*liveQueue
}

func (ch *channel) beginInjection(queue string) *wire.Exception {
	if !ch.confirming {
		return wire.Errorf(wire.PreconditionFailed, "%s needs confirm.select first", wire.InjectArgument)
	}
	ch.injection = &injection{queue: queue}
	return nil
}

func injects(m *wire.QueueDeclare) bool { return m.Passive && m.Arguments[wire.InjectArgument] == true }

func (s *Session) mayInject(queue string) *wire.Exception {
	if !s.status.rights.Load().Administrator {
		return wire.Errorf(wire.AccessRefused, "%s needs the tag administrator, which user '%s' lacks", wire.InjectArgument, s.client.User)
	}
	return s.may(access.Write, "queue", []byte(queue))
}

// checkInjected leaves the properties as they are.
func (ch *channel) checkInjected() *wire.Exception {
	if refusal := ch.session.mayInject(ch.injection.queue); refusal != nil {
		return refusal
	}
	return ch.readCheckedProperties(nil)
}

// readCheckedProperties is for those that another node or broker has already checked and changed.
func (ch *channel) readCheckedProperties(bcc []byte) *wire.Exception {
	in := &ch.incoming
	p, err := wire.DecodeProperties(in.properties)
	if err == nil {
		in.envelope = envelope{priority: p.Priority, bcc: bcc}
		in.ttl, err = settings.Expiration(p.Expiration)
	}
	return err
}

// routeInjected sends one at a time to a queue on another node that has a length limit, since only that node can refuse.
func (ch *channel) routeInjected() ([]*liveQueue, *wire.Exception) {
	e, s, to := ch.engine, ch.session, ch.injection
	q := s.vhost.queues[to.queue]
	if q == nil {
		return nil, s.vhost.errNo("queue", to.queue)
	}
	if q.settings.Limited() && s.remotePublishes > 0 {
		if err := e.await(e.life, func() bool { return s.remotePublishes == 0 || e.phase != serving }); err != nil {
			return nil, interruption(err)
		}
	}
	to.route[0] = q
	return to.route[:], nil
}

// inject refuses where a publish would be dropped, would push another out, or would be confirmed by the spool.
func (ch *channel) inject(p *publication, queues []*liveQueue) (stored ticket, refused bool) {
	to, q := ch.injection, queues[0]
	p.injection, p.injected, p.secondHand = to, true, true
	if to.refused || q.deleted || p.unrouted || ch.spools() || q.takesDirectly(p) && q.refuses(p) {
		to.refused = true
		return afterBarrier, true
	}
	return ch.accept(p, queues)
}

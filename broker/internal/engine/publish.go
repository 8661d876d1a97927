package engine

import (
	"bytes"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// publication is a message on its way into queues.
type publication struct {
	store.Message
	chunks    map[*volume]*store.Chunks // of a body that is not in the Message
	priority  uint8
	ttl       time.Duration
	mandatory bool
	// unrouted is set if it came in a minority, which does not know the bindings.
	unrouted bool
	// numbered is set if each queue is to keep its arriving receipt.
	numbered bool
	// secondHand is set if it has been in a queue, or been refused by one. It is then no duplicate.
	secondHand bool
	// injected is set if it is to be refused, and not to push another message out.
	injected bool
	// injection is that of its channel, if any.
	injection *injection
	dedupKeys messageKeys
}

// clone returns a copy that outlives the buffers that p was made from.
func (p *publication) clone() *publication {
	c := *p
	for _, field := range []*[]byte{&c.Exchange, &c.RoutingKey, &c.Properties, &c.BCC, &c.Body} {
		*field = bytes.Clone(*field)
	}
	return &c
}

// cost is roughly the memory that a clone takes.
func (p *publication) cost() int {
	const overheadBytes = 256
	return overheadBytes + len(p.Exchange) + len(p.RoutingKey) + len(p.Properties) + len(p.BCC) + len(p.Body)
}

// exchange returns the incoming message's, or nil for the default one.
func (ch *channel) exchange() (*exchange, *wire.Exception) {
	vhost, name := ch.session.vhost, ch.incoming.exchange
	if len(name) == 0 {
		return nil, nil
	}
	switch x := vhost.exchanges[string(name)]; {
	case x == nil:
		return nil, vhost.errNo("exchange", string(name))
	case x.Internal:
		return nil, wire.Errorf(wire.AccessRefused, "cannot publish to internal %v", x)
	default:
		return x, nil
	}
}

// route returns the incoming message's queues, in memory that the next call reuses.
func (ch *channel) route() ([]*liveQueue, *wire.Exception) {
	s := ch.session
	if s.guest != nil {
		return ch.labelledQueues()
	}
	if s.provisional && !ch.engine.spooling {
		s.refresh(ch.engine.life)
	}
	if ch.injection != nil {
		return ch.routeInjected()
	}
	x, err := ch.exchange()
	if err != nil || ch.spools() {
		return nil, err
	}
	in := &ch.incoming
	queues, err := ch.engine.routing.route(s.vhost, x, &address{in.key, in.headers, in.cc, in.bcc})
	ch.noteRouting(x, len(queues))
	return queues, err
}

// publish takes the incoming message, whose body is given or has been uploaded.
func (ch *channel) publish(body []byte) *wire.Exception {
	e, in := ch.engine, &ch.incoming
	e.mu.Lock()
	defer e.mu.Unlock()
	ch.upload = nil
	if ch.dropsPublish() {
		return nil
	}
	p := publication{priority: in.priority, ttl: in.ttl, mandatory: in.mandatory}
	p.Exchange, p.RoutingKey, p.Properties, p.BCC = in.exchange, in.key, in.properties, in.bcc
	p.BodyBytes, p.Body = in.bodyBytes, body
	var queues []*liveQueue
	var err *wire.Exception
	if in.upload != nil {
		queues, p.unrouted, p.chunks = in.upload.queues, in.upload.unrouted, in.upload.chunks
	}
	if in.upload == nil || ch.session.guest != nil { // whose queues may have moved meanwhile
		if queues, err = ch.route(); err != nil || ch.dropsPublish() { // routing may have had to wait
			return err
		}
		p.unrouted = ch.spools()
	}
	var stored ticket
	var refused bool
	switch {
	case ch.tx != nil:
		return ch.postpone(&p, queues)
	case ch.injection != nil:
		stored, refused = ch.inject(&p, queues)
	case ch.session.guest == nil:
		stored, refused = ch.accept(&p, queues)
	default:
		if stored, refused, err = ch.receive(&p, queues); err != nil {
			return err
		}
	}
	if ch.confirming {
		if ch.publishes++; refused {
			ch.reply(&wire.BasicNack{DeliveryTag: ch.publishes}, stored)
		} else {
			ch.session.Outbox.push(ch, Output{Kind: Confirm, Tag: ch.publishes}, stored)
		}
	}
	return nil
}

// dropsPublish reports whether the incoming message is to be dropped without a word.
func (ch *channel) dropsPublish() bool {
	if s := ch.session; s.windingDown() || s.interrupted {
		s.lostPublish = s.lostPublish || !ch.confirming
		return true
	}
	return ch.closing.Load()
}

// accept is deposit for a client's message, which may have to be returned, or be sent to other engines.
func (ch *channel) accept(p *publication, queues []*liveQueue) (stored ticket, refused bool) {
	e, s := ch.engine, ch.session
	ch.notePublish(p.BodyBytes)
	// One that was routed before the spool was needed is routed again, or the channel's next could leave there first.
	if ch.spools() && (p.unrouted || len(queues) > 0) {
		return ticket{remote: s.publishRemotely(p, nil)}, false
	} else if p.unrouted {
		queues = e.routeStored(s.vhost, &p.Message)
	}
	if p.mandatory && !slices.ContainsFunc(queues, func(q *liveQueue) bool { return !q.deleted && !q.forReplies }) {
		ch.returnUnroutable(p)
	} else if len(queues) == 0 {
		ch.note(onDrop, 1)
	}
	s.vhost.tally.counts[onRoute] += uint64(len(queues))
	near, far, ruled := queues[:0], e.far, false
	for _, q := range queues {
		if e.addCount(&q.tally, onPublish, 1); !q.takesDirectly(p) {
			far = append(far, q)
			continue
		}
		if near = append(near, q); q.settings.Limited() || q.settings.MaxPriority > 0 || q.ttlOf(p) != settings.Forever {
			ruled, s.mayHaveLetters = true, s.mayHaveLetters || q.settings.DeadLetter != nil
		}
	}
	stored, refused = e.deposit(p, near)
	if ruled {
		s.behind, s.written = true, ticket{home: e.home.appended, scratch: e.scratch.appended}
	}
	if len(far) > 0 {
		stored.remote = s.publishRemotely(p, far)
		refused, e.far = refused || stored.remote.refused, emptied(far)
	}
	return stored, refused
}

// takesDirectly reports whether p can be put straight into q, without overtaking what is on its way there through a lane.
func (q *liveQueue) takesDirectly(p *publication) bool {
	return q.deleted || !q.away && q.remote.pending == 0 && (p.chunks == nil || p.chunks[q.volume] != nil)
}

func (ch *channel) returnUnroutable(p *publication) {
	out, t := Output{Kind: Returned, Message: &p.clone().Message}, afterBarrier
	for v, chunks := range p.chunks { // any copy will do
		out.From, out.Message.Chunks = v.Blocks, *chunks
		if v == ch.engine.scratch {
			t.scratch.Block = slices.Max(chunks.Blocks)
		}
	}
	ch.note(onReturn, 1)
	ch.session.Outbox.push(ch, out, t)
}

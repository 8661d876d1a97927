package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// subscription keeps a consumer supplied from a queue that is away, through one tap after another.
type subscription struct {
	*consumer
	of  *liveQueue
	tap *tap
	// name is the consumer's tag at the host.
	name string
	// tries counts the taps since one was accepted, at servedAt.
	tries    int
	servedAt peer.Site

	// arrivals wait for the consumer to have room. The host counts them as delivered.
	arrivals []tapDelivery
	bytes    int

	// starting is set until the client has its answer.
	starting, stopping, ended bool
	refusal                   *wire.Exception
}

func (ch *channel) subscribeAway(ctx context.Context, q *liveQueue, m *wire.BasicConsume, asked settings.Consumer) *wire.Exception {
	e := ch.engine
	if refusal := e.checkUp(q); refusal != nil {
		return refusal
	}
	s := e.subscribeThroughTap(ch.addConsumer(q, m, asked), q)
	s.starting = true
	for settled := func() bool { return s.tries == 0 || s.refusal != nil || s.ended || e.view.Isolated }; !settled(); {
		t := s.tap
		if err := e.awaitOn(ctx, &t.changed, func() bool { return settled() || s.tap != t }); err != nil {
			return interruption(err)
		}
	}
	if s.starting = false; s.ended {
		return nil
	} else if s.refusal != nil {
		e.cancel(s.consumer)
		return s.refusal
	}
	ch.answer(m.NoWait, &wire.BasicConsumeOk{ConsumerTag: s.tag})
	if s.tap.closed {
		s.lose(s.tap)
	}
	e.touch(s.queue)
	return nil
}

func (e *Engine) subscribeThroughTap(c *consumer, q *liveQueue) *subscription {
	e.lastSession++
	s := &subscription{consumer: c, of: q, name: fmt.Sprintf("%x.%d", e.self.Life, e.lastSession)}
	c.subscription = s
	s.attach()
	return s
}

func (s *subscription) attach() {
	s.tap = s.channel.engine.openTap(s.of, s.tries, false)
	s.tap.subscription, s.queue = s, s.tap.standIn
	s.tries++
	s.passOnPrefetch()
	s.tap.request(&wire.BasicConsume{Queue: tappedName, ConsumerTag: s.name, NoAck: s.noAck, Exclusive: s.exclusive, Arguments: s.arguments})
}

func (s *subscription) accept() { s.tries, s.servedAt = 0, s.tap.site }

func (s *subscription) arrive(arrivals []tapDelivery) {
	for _, a := range arrivals {
		s.arrivals, s.bytes = append(s.arrivals, a), s.bytes+a.cost()
		if a.tap.lastTag = a.tag; !s.noAck {
			a.tap.standIn.unacked++
		}
	}
	if s.ended {
		s.giveBack()
	}
	s.channel.engine.touch(s.queue)
}

func (a *tapDelivery) cost() int { return (&Output{Message: a.message}).cost() }

// relay hands the consumer what it has room for.
func (s *subscription) relay() {
	s.relayArrivals()
	s.offerGrant()
	if s.bytes < maxDeliveryBytes {
		s.tap.changed.notify()
	}
}

func (s *subscription) relayArrivals() {
	for len(s.arrivals) > 0 && !s.starting && s.room() > 0 {
		s.relayOne()
	}
}

func (s *subscription) relayOne() {
	out := s.channel.pass(s.takeOne(), s.consumer, s.noAck)
	out.Kind, out.ConsumerTag = Delivery, s.tag
	s.channel.session.Outbox.push(s.channel, out, ticket{})
}

func (s *subscription) takeOne() (a tapDelivery) {
	a, s.arrivals[0] = s.arrivals[0], tapDelivery{}
	s.arrivals, s.bytes = s.arrivals[1:], s.bytes-a.cost()
	if !s.noAck {
		a.tap.standIn.unacked--
	}
	return a
}

// relayUnrepeatable passes on all that the host will not deliver again, however slow the client is.
func (s *subscription) relayUnrepeatable() {
	for s.noAck && !s.ended && len(s.arrivals) > 0 {
		s.relayOne()
	}
}

func (s *subscription) giveBack() {
	for len(s.arrivals) > 0 {
		if a := s.takeOne(); !s.noAck {
			a.tap.settle(a.tag, requeued)
		}
	}
}

// pass is handOut for what has come through a tap.
func (ch *channel) pass(a tapDelivery, c *consumer, noAck bool) Output {
	ch.noteDelivery(a.tap.queue, c, noAck, a.redelivered)
	if ch.lastTag++; !noAck {
		ch.hold(&delivery{tag: ch.lastTag, queue: a.tap.standIn, consumer: c, item: store.Item{Seq: store.Seq(a.tag)}, since: ch.engine.uptime})
	}
	return Output{Tag: ch.lastTag, Redelivered: a.redelivered, Message: a.message}
}

// concludeAway is conclude for a delivery that came through a tap. If that has closed, the message comes again.
func (ch *channel) concludeAway(d *delivery, v verdict) {
	t := d.queue.tap
	t.settle(uint64(d.item.Seq), v)
	ch.count(d, -1)
	ch.session.mustSync(t)
	ch.session.requeuedAway = ch.session.requeuedAway || v == requeued
	if t.review(); d.consumer != nil {
		d.consumer.rejoin()
		ch.engine.touch(d.consumer.queue)
	}
	*d = delivery{tag: d.tag}
}

// stop has the host deliver no more to a consumer without acks.
func (s *subscription) stop() {
	if s.stopping = true; s.noAck {
		s.tap.request(&wire.ChannelFlow{})
	}
}

func (s *subscription) awaitStop(ctx context.Context) {
	if s.noAck && s.tap.connected {
		s.tap.awaitReplies(ctx)
	}
	s.relayUnrepeatable()
}

func (s *subscription) end() {
	t := s.tap
	if s.ended = true; s.channel.engine.phase != serving { // so that an auto-delete queue waits for the client's return
		t.close()
	}
	t.send(&wire.BasicCancel{ConsumerTag: s.name, NoWait: true})
	s.giveBack()
	s.channel.session.mustSync(t)
	t.retire()
}

// lose follows the end of a tap.
func (s *subscription) lose(t *tap) {
	e := s.channel.engine
	if s.ended || e.phase == stopped {
		return
	}
	if !s.noAck {
		s.giveBack()
	}
	gone := s.of.deleted || t.dismissed || t.refusal != nil && t.refusal.Code == wire.NotFound
	// An exclusive consumer may have come between two taps. A client that cannot be told waits for its turn.
	displaced := t.refusal != nil && t.refusal.Code == wire.AccessRefused && s.channel.session.client.CancelNotices
	site, _ := e.siteOf(s.of)
	switch unserved := s.starting && s.tries > 0; {
	case s.stopping, s.starting && !unserved: // whoever waits for that sees to the rest
	case unserved && gone:
		s.refusal = s.of.vhost.errNo("queue", s.of.Name)
	case unserved && cmp.Or(t.refusal, e.checkUp(s.of)) != nil:
		s.refusal = cmp.Or(t.refusal, e.checkUp(s.of))
	case gone || displaced || s.cancelsOnFailover() && s.servedAt != peer.Site{} && s.servedAt != site:
		s.relayUnrepeatable()
		e.cancelUnasked(s.consumer)
	default:
		s.attach()
	}
}

func (c *consumer) cancelsOnFailover() bool { return c.arguments["x-cancel-on-ha-failover"] == true }

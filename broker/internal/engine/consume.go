package engine

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/wire"
)

type consumer struct {
	settings.Consumer
	tag              string
	channel          *channel
	queue            *liveQueue
	noAck, exclusive bool
	arguments        wire.Table
	credit           credit
	rank             *rank
	aside            bool
	reach            int // how many messages it can be expected to take at once
	// subscription is set if it is served through a tap. Its queue is then that tap's stand-in.
	subscription *subscription
}

func (ch *channel) consume(ctx context.Context, m *wire.BasicConsume) *wire.Exception {
	if ch.byTag[m.ConsumerTag] != nil {
		return wire.Errorf(wire.NotAllowed, "attempt to reuse consumer tag '%s'", m.ConsumerTag)
	}
	if limit := ch.engine.limits.Consumers; len(ch.session.consumers.members) >= limit {
		return wire.Errorf(wire.NotAllowed, "reached maximum (%d) of consumers per connection", limit)
	}
	if m.Queue == replyPseudoQueue {
		return ch.consumeReplies(m)
	}
	q, err := ch.findQueue(m.Queue)
	if err != nil {
		return err
	}
	if ch.session.guest != nil {
		q.replaceGuestConsumer(m.ConsumerTag)
	}
	asked, err := settings.ForConsumer(m.Arguments, &q.settings, q.String())
	switch others := q.consumers.members; {
	case err != nil:
		return err
	case q.settings.Quorum && ch.shared.limit > 0 && !ch.sharesPrefetch:
		return wire.Errorf(wire.NotImplemented, "%v does not support global qos", q)
	case m.Exclusive && q.settings.SingleActive, len(others) > 0 && (m.Exclusive || others[0].exclusive):
		return wire.Errorf(wire.AccessRefused, "%v in exclusive use", q)
	}
	if q.away {
		return ch.subscribeAway(ctx, q, m, asked)
	}
	ch.subscribe(q, m, asked)
	return nil
}

func (ch *channel) subscribe(q *liveQueue, m *wire.BasicConsume, asked settings.Consumer) *consumer {
	c := ch.addConsumer(q, m, asked)
	q.addConsumer(c)
	ch.answer(m.NoWait, &wire.BasicConsumeOk{ConsumerTag: c.tag})
	ch.engine.touch(q)
	return c
}

func (ch *channel) addConsumer(q *liveQueue, m *wire.BasicConsume, asked settings.Consumer) *consumer {
	c := &consumer{
		Consumer: asked, tag: m.ConsumerTag, channel: ch, queue: q,
		noAck: m.NoAck, exclusive: m.Exclusive, arguments: m.Arguments, reach: unlimitedReach,
	}
	if c.tag == "" {
		c.tag = "amq.ctag-" + rand.Text()
	}
	if !c.noAck {
		c.credit.limit = ch.prefetch
		c.reach = cmp.Or(ch.prefetch, ch.shared.limit, unlimitedReach)
	}
	ch.byTag[c.tag] = c
	ch.consumers.add(c)
	ch.session.consumers.add(c)
	if ch.shared.limit > 0 && len(ch.consumers.members) == 2 {
		ch.passOnPrefetch()
	}
	return c
}

func (ch *channel) cancel(ctx context.Context, m *wire.BasicCancel) {
	if c := ch.byTag[m.ConsumerTag]; c != nil && c.subscription != nil {
		c.subscription.stop()
		c.subscription.awaitStop(ctx)
	}
	if c := ch.byTag[m.ConsumerTag]; c != nil {
		ch.engine.cancel(c)
		ch.session.awaitTaps(ctx)
	}
	if m.ConsumerTag == ch.replies.tag {
		ch.replies = replies{}
	}
	if !m.NoWait && !ch.closing.Load() {
		ch.reply(&wire.BasicCancelOk{ConsumerTag: m.ConsumerTag}, ch.engine.afterWrites())
	}
}

// cancel ends a consumer. What it holds stays with its channel.
func (e *Engine) cancel(c *consumer) {
	ch, q := c.channel, c.queue
	delete(ch.byTag, c.tag)
	ch.consumers.remove(c)
	ch.session.consumers.remove(c)
	if c.subscription != nil {
		c.subscription.end()
		return
	}
	q.removeConsumer(c)
	e.markUsed(q)
	e.touch(q)
	switch g := ch.session.guest; {
	case !q.AutoDelete || len(q.consumers.members) > 0 || q.deleted:
	case e.phase != serving || q.away: // consumers that a handover drives away will be back, and want their queue
	case g != nil && g.gone:
		q.deserted = true
	default:
		e.deleteQueue(q)
	}
}

// cancelUnasked tells the client, if that understands a basic.cancel from the server.
func (e *Engine) cancelUnasked(c *consumer) {
	e.cancel(c)
	if c.channel.session.client.CancelNotices {
		c.channel.reply(&wire.BasicCancel{ConsumerTag: c.tag, NoWait: true}, afterBarrier)
	}
}

package engine

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

type consumer struct {
	tag              string
	channel          *channel
	queue            *liveQueue
	noAck, exclusive bool
	arguments        wire.Table
	credit           credit
	reach            int // how many messages it can be expected to take at once
}

// credit counts unacknowledged deliveries against a prefetch limit. Zero is no limit.
type credit struct{ limit, held int }

func (c credit) spent() bool { return c.limit > 0 && c.held >= c.limit }

func (ch *channel) qos(m *wire.BasicQos) *wire.Exception {
	switch {
	case m.PrefetchSize != 0:
		return wire.Errorf(wire.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
	case m.Global:
		ch.shared.limit = int(m.PrefetchCount)
		ch.engine.offer(&ch.consumers)
	default:
		ch.prefetch = int(m.PrefetchCount)
	}
	ch.reply(&wire.BasicQosOk{}, ticket{})
	return nil
}

func (ch *channel) consume(m *wire.BasicConsume) *wire.Exception {
	if ch.byTag[m.ConsumerTag] != nil {
		return wire.Errorf(wire.NotAllowed, "attempt to reuse consumer tag '%s'", m.ConsumerTag)
	}
	q, err := ch.findQueue(m.Queue)
	if err = cmp.Or(err, refuse(m.Arguments, refusedConsumerArguments, "consumer")); err != nil {
		return err
	}
	if others := q.consumers.members; len(others) > 0 && (m.Exclusive || others[0].exclusive) {
		return wire.Errorf(wire.AccessRefused, "%v in exclusive use", q)
	}

	c := &consumer{tag: m.ConsumerTag, channel: ch, queue: q, noAck: m.NoAck, exclusive: m.Exclusive, arguments: m.Arguments, reach: unlimitedReach}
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
	q.consumers.add(c)
	q.reach += c.reach
	ch.answer(m.NoWait, &wire.BasicConsumeOk{ConsumerTag: c.tag})
	ch.engine.touch(q)
	return nil
}

func (ch *channel) cancel(m *wire.BasicCancel) {
	if c := ch.byTag[m.ConsumerTag]; c != nil {
		ch.engine.cancel(c)
	}
	if !m.NoWait {
		ch.reply(&wire.BasicCancelOk{ConsumerTag: m.ConsumerTag}, ch.engine.afterWrites())
	}
}

// cancel ends a consumer. What it holds stays with its channel.
func (e *Engine) cancel(c *consumer) {
	ch, q := c.channel, c.queue
	delete(ch.byTag, c.tag)
	ch.consumers.remove(c)
	ch.session.consumers.remove(c)
	q.consumers.remove(c)
	q.reach -= c.reach
	// Consumers that a handover drives away will be back, and want their queue.
	if q.AutoDelete && len(q.consumers.members) == 0 && !q.deleted && e.phase == serving {
		e.deleteQueue(q)
	}
}

func (ch *channel) get(ctx context.Context, m *wire.BasicGet) *wire.Exception {
	e := ch.engine
	q, err := ch.findQueue(m.Queue)
	if err != nil {
		return err
	}
	// A message that was published before the get must not be missed.
	published := q.volume.appended
	interrupted := e.await(ctx, func() bool {
		_, committed := q.Head()
		return committed || q.Ready() == 0 || q.volume.reached.Covers(published)
	})
	if interrupted != nil || e.phase != serving {
		return nil //nolint:nilerr // the connection or the service is ending, and nobody is to be told
	}
	head, ok := q.Head()
	if !ok || q.deleted {
		ch.reply(&wire.BasicGetEmpty{}, afterBarrier)
		return nil
	}

	var marked ticket
	if !q.Deliverable(head) {
		e.raiseMark(q, 1)
		marked = afterBarrier
	}
	out := ch.handOut(q, head, nil, m.NoAck)
	out.Kind, out.Remaining = Fetched, uint32(q.Ready())
	ch.session.Outbox.push(ch, out, marked)
	e.touch(q)
	return nil
}

func (e *Engine) raiseMark(q *liveQueue, lookahead int) {
	if below, raised := q.RaiseMark(lookahead); raised {
		e.append(q.volume, store.AppendMark(e.entry[:0], q.ID, below), nil)
		q.watch()
	}
}

package engine

import (
	"crypto/rand"

	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// replyPseudoQueue is what a client consumes from, and names in reply_to, for
// direct reply-to. Behind it is an unlisted scratch queue that ends with the consumer.
const replyPseudoQueue = "amq.rabbitmq.reply-to"

// replies names a channel's reply consumer and its queue, if it has one.
type replies struct{ tag, queue string }

func (ch *channel) consumeReplies(m *wire.BasicConsume) *wire.Exception {
	switch {
	case !m.NoAck:
		return wire.Errorf(wire.PreconditionFailed, "reply consumer cannot acknowledge")
	case ch.replies.queue != "":
		return wire.Errorf(wire.PreconditionFailed, "reply consumer already set")
	}
	e, vhost := ch.engine, ch.session.vhost
	q := e.newQueue(vhost, e.scratch, store.QueueDefinition{Name: replyPseudoQueue + "." + rand.Text(), AutoDelete: true})
	q.forReplies = true
	vhost.replyQueues[q.Name] = q
	c := ch.subscribe(q, m, settings.Consumer{})
	ch.replies = replies{c.tag, q.Name}
	return nil
}

// declareReplyQueue makes nothing: it tells a responder whether the requester is still there.
func (ch *channel) declareReplyQueue(m *wire.QueueDeclare) *wire.Exception {
	if vhost := ch.session.vhost; m.Queue != replyPseudoQueue && vhost.replyQueues[m.Queue] == nil {
		return vhost.errNo("queue", m.Queue)
	}
	ch.answer(m.NoWait, &wire.QueueDeclareOk{Queue: m.Queue, ConsumerCount: 1})
	return nil
}

package engine

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"strconv"

	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// replyPseudoQueue is what a client consumes from, and names in reply_to, for
// direct reply-to. Behind it is an unlisted scratch queue that ends with the consumer,
// and whose name says which engine has it.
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
	name := fmt.Sprintf("%s.%s.%x.%s", replyPseudoQueue, rand.Text(), e.self.Life, e.self.Node)
	q := e.privateQueue(vhost, e.scratch, store.QueueDefinition{Name: name, AutoDelete: true})
	q.forReplies = true
	vhost.replyQueues[q.Name] = q
	c := ch.subscribe(q, m, settings.Consumer{})
	ch.replies = replies{c.tag, q.Name}
	return nil
}

// replyQueueAway returns nil unless the name is that of another engine's queue.
func (e *Engine) replyQueueAway(v *vhost, name []byte) *liveQueue {
	rest, found := bytes.CutPrefix(name, []byte(replyPseudoQueue+"."))
	if !found || !e.shares {
		return nil
	}
	_, rest, _ = bytes.Cut(rest, []byte("."))
	life, node, _ := bytes.Cut(rest, []byte("."))
	number, err := strconv.ParseUint(string(life), 16, 64)
	host := store.Host{Node: string(node), Life: store.Life(number)}
	if err != nil || number == 0 || host == e.self || !e.view.hears(host.Node) {
		return nil
	}
	q := e.awayQueue(v, store.QueueDefinition{Vhost: v.name, Name: string(name), Owner: store.Owner{Host: host}})
	q.forReplies = true
	return q
}

// declareReplyQueue makes nothing: it tells a responder whether the requester is still there.
func (ch *channel) declareReplyQueue(ctx context.Context, m *wire.QueueDeclare) *wire.Exception {
	e, vhost := ch.engine, ch.session.vhost
	if q := e.replyQueueAway(vhost, []byte(m.Queue)); q != nil {
		if _, err := e.declareOk(ctx, q); err != nil {
			return err
		}
	} else if m.Queue != replyPseudoQueue && vhost.replyQueues[m.Queue] == nil {
		return vhost.errNo("queue", m.Queue)
	}
	ch.answer(m.NoWait, &wire.QueueDeclareOk{Queue: m.Queue, ConsumerCount: 1})
	return nil
}

package engine

import (
	"context"
	"net"
	"time"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

const (
	// tappedName stands for a tap's one queue, whatever that is called.
	tappedName = "-"
	// tapLinger is how long a tap whose queue has left may go on reading what was sent before.
	tapLinger = time.Second
)

// probe is answered once the host has acted on all before it.
var probe = &wire.QueueDeclare{Queue: tappedName, Passive: true}

// tap is an AMQP channel to the engine that has a queue. It lasts for one stream.
// When it ends, its host requeues all that was delivered through it.
type tap struct {
	engine *Engine
	queue  *liveQueue
	// standIn counts its deliveries, and is touched for it.
	standIn      *liveQueue
	subscription *subscription
	site         peer.Site
	hangUp       context.CancelFunc

	sending []wire.Method
	wake    chan struct{}
	// All deliveries up to settled have had their verdicts.
	settled, lastTag uint64

	// Each request has one reply. The last is kept, with its message if it has one.
	requests, replies uint64
	reply             wire.Method
	fetched           tapDelivery
	refusal           *wire.Exception
	changed           broadcast

	grant prefetchGrant

	connected, closed bool
	// A retired tap is to close once it holds nothing, and a closing one has asked to.
	retired, closing bool
	// superseded is set once the queue is elsewhere, and dismissed if the host has cancelled the consumer.
	superseded, dismissed bool
}

// tapDelivery is a delivery that has come through a tap.
type tapDelivery struct {
	tap         *tap
	tag         uint64
	redelivered bool
	message     *store.Message
}

// closedTap stands in for a queue in deliveries that can no longer be settled.
func (e *Engine) closedTap(q *liveQueue) *tap {
	t := &tap{engine: e, queue: q, closed: true}
	t.standIn = &liveQueue{QueueDefinition: q.QueueDefinition, Queue: noMessages, vhost: q.vhost, away: true, tap: t}
	t.standIn.settings.ConsumerTimeout = q.settings.ConsumerTimeout
	return t
}

// openTap waits before it dials, unless this is the first try.
func (e *Engine) openTap(q *liveQueue, try int, operator bool) *tap {
	t := e.closedTap(q)
	if e.phase == stopped {
		return t
	}
	var life context.Context
	life, t.hangUp = context.WithCancel(e.life)
	t.site, _ = e.siteOf(q)
	t.closed, t.wake = false, make(chan struct{}, 1)
	if q.remote.taps == nil {
		q.remote.taps = map[*tap]struct{}{}
	}
	e.taps[t], q.remote.taps[t] = struct{}{}, struct{}{}
	g := e.greeting(peer.Tap, t.site)
	if g.Queue, g.Vhost, g.Operator = q.ID, q.Vhost, operator; q.forReplies {
		g.Name = q.Name
	}
	if !t.site.Vacant() {
		e.pumps.Go(func() { t.run(life, g, try) })
	}
	return t
}

func (t *tap) run(life context.Context, g peer.Greeting, try int) {
	e := t.engine
	reader := tapReader{tap: t, life: life}
	var err error
	if peer.Pause(life, try) {
		reader.conn, err = e.node.Dial.Open(life, g)
	}
	if reader.conn != nil && err == nil {
		e.mu.Lock()
		t.connected = true
		e.mu.Unlock()
		e.pumps.Go(func() { t.write(life, reader.conn) })
		reader.run()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	reader.handOver()
	t.close()
	e.flush()
}

// write leaves a broken stream for the reader to find, which may have more to read.
func (t *tap) write(life context.Context, conn net.Conn) {
	var out wire.Encoder
	for batch := []wire.Method(nil); out.Flush(conn) == nil; {
		select {
		case <-t.wake:
		case <-life.Done():
			return
		}
		t.engine.mu.Lock()
		batch, t.sending = t.sending, emptied(batch)
		t.engine.mu.Unlock()
		for _, m := range batch {
			out.Method(peer.Channel, m)
		}
	}
}

func (t *tap) send(m wire.Method) {
	if !t.closed && !t.closing {
		t.sending = append(t.sending, m)
		wakeUp(t.wake)
	}
}

func (t *tap) request(m wire.Method) {
	if !t.closing {
		t.send(m)
		t.requests++
		t.changed.notify()
	}
}

// awaitReplies reports whether all requests so far were answered.
func (t *tap) awaitReplies(ctx context.Context) bool {
	e, requests := t.engine, t.requests
	_ = e.awaitOn(ctx, &t.changed, func() bool { return t.replies >= requests || t.closed })
	return t.replies >= requests
}

// settle passes a verdict on. Acks in order are folded together.
func (t *tap) settle(tag uint64, v verdict) {
	inOrder := tag == t.settled+1
	if inOrder {
		t.settled = tag
	}
	var last *wire.BasicAck
	if n := len(t.sending); n > 0 {
		last, _ = t.sending[n-1].(*wire.BasicAck)
	}
	switch {
	case v != acked:
		t.send(&wire.BasicNack{DeliveryTag: tag, Requeue: v == requeued})
	case inOrder && last != nil && last.Multiple:
		last.DeliveryTag = tag
	default:
		t.send(&wire.BasicAck{DeliveryTag: tag, Multiple: inOrder})
	}
}

// review follows the end of a delivery.
func (t *tap) review() {
	if t.standIn.unacked > 0 {
		return
	}
	if t.settled = t.lastTag; !t.retired {
		return
	}
	if !t.connected {
		t.close()
	}
	t.request(&wire.ChannelClose{})
	t.closing = true
}

func (t *tap) retire() {
	t.retired = true
	t.review()
}

// checkSite ends a tap that no longer leads to its queue.
func (t *tap) checkSite() {
	site, down := t.engine.siteOf(t.queue)
	s := t.subscription
	switch refused := down && (s == nil || s.starting); {
	case t.closed || t.superseded:
	case site == t.site && !t.queue.deleted && !refused:
		t.changed.notify() // the node may have lost touch
	case t.connected && (t.queue.deleted || s != nil && s.noAck):
		t.superseded = true
		t.changed.notify()
		time.AfterFunc(tapLinger, t.hangUp)
	default:
		t.close()
	}
}

func (t *tap) close() {
	if t.closed {
		return
	}
	t.closed, t.sending = true, nil
	t.hangUp()
	delete(t.engine.taps, t)
	delete(t.queue.remote.taps, t)
	t.changed.notify()
	if s := t.subscription; s != nil {
		t.endGrant()
		s.lose(t)
	}
}

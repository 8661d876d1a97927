package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// guest is what a session has if a front is behind it, at the end of a lane or a tap.
// That front has checked its client's rights.
type guest struct {
	taps, operator bool
	// queue is the one that it taps, or nil if that is gone.
	queue *liveQueue
	// paused stops its deliveries. gone is set if its stream has broken.
	paused, gone bool
	prefetchMeter

	// Only the reading goroutine uses these.
	label          peer.Label
	labelBytes     []byte
	labelledQueues []*liveQueue
}

var (
	errAway             = errors.New("the queue is not here")
	errConsumerReplaced = errors.New("the consumer has come back on another stream")
)

func (g *guest) tapped() *liveQueue {
	if g.queue == nil || g.queue.deleted {
		return nil
	}
	return g.queue
}

// Admit starts a guest's session, which must be released in the end.
func (e *Engine) Admit(ctx context.Context, greeting peer.Greeting, conn Peer) (*Session, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	g := &guest{taps: greeting.Purpose == peer.Tap, operator: greeting.Operator}
	if g.taps {
		found, err := e.findOwn(ctx, []byte(greeting.Vhost), []peer.Target{{Queue: greeting.Queue, Name: []byte(greeting.Name)}}, nil)
		if err != nil {
			return nil, err
		} else if len(found) > 0 {
			g.queue = found[0]
		}
	}
	if e.phase != serving {
		return nil, errNotServing
	}
	s := e.newSession(Client{CancelNotices: true, Peer: conn}, &vhost{name: greeting.Vhost})
	ch := s.addChannel(peer.Channel)
	s.guest, ch.confirming = g, !g.taps
	e.sessions[s] = struct{}{}
	return s, nil
}

// findOwn adds to found the targets that still exist, and gives each its arriving
// receipt but for the stream. It waits for any that is sealed, and fails if one is away.
func (e *Engine) findOwn(ctx context.Context, vhost []byte, targets []peer.Target, found []*liveQueue) (_ []*liveQueue, err error) {
	for i, refreshed := 0, e.role != follower; i < len(targets) && err == nil; i++ {
		t := &targets[i]
		q := e.queues[t.Queue]
		if v := e.vhosts[string(vhost)]; t.Queue == 0 && v != nil {
			q = v.replyQueues[string(t.Name)]
		}
		switch {
		case q == nil && t.Queue != 0 && !refreshed: // the guest may have learnt of it first
			_, err = e.refresh(ctx, false)
			i, found, refreshed = -1, found[:0], true
		case q == nil:
		case q.sealed:
			err = e.awaitOn(ctx, &e.unsealing, func() bool { return !q.sealed })
			i, found = -1, found[:0]
		case q.away:
			err = errAway
		default:
			q.arriving, found = store.Receipt{Number: t.Number, Floor: t.Floor}, append(found, q)
		}
	}
	return found, err
}

// replaceGuestConsumer ends a subscription's last tap, if its front has given that up before this engine could
// notice. What it held is then delivered first, and its place as the only consumer is free.
func (q *liveQueue) replaceGuestConsumer(tag string) {
	i := slices.IndexFunc(q.consumers.members, func(c *consumer) bool { return c.tag == tag && c.channel.session.guest != nil })
	if i >= 0 {
		q.consumers.members[i].channel.dropGuest(errConsumerReplaced)
	}
}

// dropGuest ends a guest at once, as if its stream had broken.
func (ch *channel) dropGuest(why error) {
	ch.session.guest.gone = true
	ch.closing.Store(true)
	ch.releaseAll()
	ch.session.client.Peer.Disconnect(interruption(why))
}

func (g *guest) readLabel(payload []byte) *wire.Exception {
	g.labelBytes = append(g.labelBytes[:0], payload...)
	return interruption(g.label.Decode(g.labelBytes))
}

// labelledQueues returns the queues that the incoming message's label names, in memory that the next call reuses.
func (ch *channel) labelledQueues() ([]*liveQueue, *wire.Exception) {
	e, g := ch.engine, ch.session.guest
	if e.isSpool {
		return e.spoolQueues(&g.label), nil
	}
	var err error
	g.labelledQueues, err = e.findOwn(e.life, g.label.Vhost, g.label.Targets, g.labelledQueues[:0])
	return g.labelledQueues, interruption(err)
}

// receive is deposit for a guest's message, which may have come before. It must follow labelledQueues at once.
func (ch *channel) receive(p *publication, queues []*liveQueue) (stored ticket, refused bool, _ *wire.Exception) {
	e, label := ch.engine, &ch.session.guest.label
	if p.chunks != nil && slices.ContainsFunc(queues, func(q *liveQueue) bool { return p.chunks[q.volume] == nil }) {
		return stored, false, interruption(errAway)
	}
	if label.Injected && len(queues) == 0 {
		return afterBarrier, true, nil
	}
	if p.numbered, p.secondHand, p.injected = !e.isSpool, label.SecondHand, label.Injected; e.isSpool {
		p.ttl = settings.Forever
	}
	queues = slices.DeleteFunc(queues, func(q *liveQueue) bool {
		if q.arriving.Stream = label.Stream; e.isSpool {
			return q.Transit.Origin != 0 && !q.SkipTo(store.Seq(q.arriving.Number-1))
		}
		known, wasRefused := q.receipts.Find(label.Stream, q.arriving.Number)
		refused = refused || wasRefused
		return known && !q.forReplies
	})
	if (label.Insistent || label.Injected) && slices.ContainsFunc(queues, func(q *liveQueue) bool { return q.refuses(p) }) {
		return afterBarrier, true, nil
	}
	stored, isRefused := e.deposit(p, queues)
	return stored, refused || isRefused, nil
}

// keepReceipt notes the arriving receipt, and adds its entry to buf.
func (q *liveQueue) keepReceipt(buf []byte) []byte {
	q.receipts.Add(q.arriving)
	return store.AppendReceipt(buf, q.ID, q.arriving)
}

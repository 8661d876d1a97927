package engine

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/queue"
	"github.com/warrenmq/warren/broker/internal/store"
)

const (
	// unlimitedReach stands in for the prefetch of a consumer that has none.
	unlimitedReach = 256
	// maxLookahead limits how many messages that were never delivered a
	// failover can flag as redelivered, in each queue.
	maxLookahead = 8192
)

// touch has q dispatched at the next flush.
func (e *Engine) touch(q *liveQueue) {
	if !q.touched {
		q.touched = true
		e.touched = append(e.touched, q)
	}
}

// offer touches the queues of consumers who share a limit that has eased. A
// different one goes first each time, so that a busy queue starves no other.
func (e *Engine) offer(r *ring) {
	if len(r.members) > 0 {
		for range len(r.members) + 1 {
			c := r.next()
			if !c.credit.spent() { // otherwise it rejoins when it settles a delivery
				c.rejoin()
			}
			e.touch(c.queue)
		}
	}
}

// lookahead is how far the mark should lead the deliveries: what the consumers
// can hold, and what they get through while the next mark commits.
func (q *liveQueue) lookahead(now time.Time) int {
	if q.reach == 0 {
		return 0
	}
	return min(q.reach+q.pace.Recent(now), maxLookahead)
}

// dispatch does all that q has to do by now.
func (e *Engine) dispatch(q *liveQueue) {
	switch {
	case e.phase != serving || q.deleted || q.paused:
		return
	case q.tap != nil && q.tap.subscription != nil:
		q.tap.subscription.relay()
		return
	case q.away:
		return
	case q.InTransit():
		e.startCourier(q)
		return
	}
	e.prune(q)
	e.deliver(q)
	if !q.hasRoomFor(1) {
		q.BreakPromises()
	}
	if !q.overdue {
		e.prune(q)
	}
	for priority := range q.Lanes() {
		e.raiseMark(q, uint8(priority), q.lookahead(e.now))
	}
	e.retryParked(q)
	e.maintainKeys(q)
	e.expireUnused(q)
}

func (e *Engine) deliver(q *liveQueue) {
	for !q.overdue && !e.letters.full(q) && len(q.consumers.members) > 0 {
		head := q.Head()
		if head != nil && head.Deadline != 0 && e.lifeLeft(head) <= 0 {
			e.prune(q)
			continue
		}
		if head == nil || !q.Deliverable(head) {
			return
		}
		c := q.nextConsumer()
		if c == nil {
			return
		}
		out := c.channel.handOut(q, head, c, c.noAck)
		out.Kind, out.ConsumerTag = Delivery, c.tag
		c.channel.session.Outbox.push(c.channel, out, ticket{})
	}
}

// handOut gives the head of q to the channel, for a consumer or for a get.
// The caller must see that q's outcomes are appended.
func (ch *channel) handOut(q *liveQueue, head *queue.Message, c *consumer, noAck bool) Output {
	q.Pop(head)
	q.locate(&head.Item)
	ch.lastTag++
	ch.noteDelivery(q, c, noAck, head.Redelivered)
	held := !noAck || q.volume.mayBeDamaged || ch.session.guest != nil
	if !held {
		q.consumed(head.Seq, ch.engine.now)
	} else {
		ch.hold(&delivery{tag: ch.lastTag, queue: q, consumer: c, item: head.Item, since: ch.engine.uptime})
	}
	return Output{Tag: ch.lastTag, Redelivered: head.Redelivered, Returns: head.Returns, From: q.volume.Blocks, Ref: head.Ref, queue: q, seq: head.Seq, noAck: noAck, held: held}
}

// locate brings up to date an item that was held while its message may have been moved.
func (q *liveQueue) locate(item *store.Item) {
	if item.Ref.Oldest() >= q.volume.staleBefore {
		return
	}
	if ref, found := q.volume.Store.Find(q.ID, item.Seq); found {
		item.Ref = ref
	}
}

func (q *liveQueue) remove(seq store.Seq) { q.removed = store.Extend(q.removed, seq) }

func (q *liveQueue) consumed(seq store.Seq, now time.Time) {
	q.remove(seq)
	q.pace.Add(now)
}

// appendOutcomes writes what has become of q's messages since the last call.
func (e *Engine) appendOutcomes(q *liveQueue) {
	const maxPerEntry = 16 << 10
	for items := range slices.Chunk(q.returned, maxPerEntry) {
		q.counted = e.append(q.volume, store.AppendReturns(e.entry[:0], q.ID, items), nil)
		q.watch()
	}
	for spans := range slices.Chunk(q.removed, maxPerEntry) {
		e.appendLazily(q.volume, store.AppendRemove(e.entry[:0], q.ID, spans))
	}
	q.returned, q.removed = nil, q.removed[:0]
}

func (e *Engine) raiseMark(q *liveQueue, priority uint8, lookahead int) {
	if below, raised := q.RaiseMark(priority, lookahead); raised {
		e.append(q.volume, store.AppendMark(e.entry[:0], q.ID, below), nil)
		q.watch()
	}
}

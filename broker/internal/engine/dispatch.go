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

// ring is consumers who take turns.
type ring struct {
	members []*consumer
	turn    int
}

func (r *ring) add(c *consumer) { r.members = append(r.members, c) }

func (r *ring) remove(c *consumer) {
	i := slices.Index(r.members, c)
	r.members = slices.Delete(r.members, i, i+1)
	if i < r.turn {
		r.turn--
	}
}

func (r *ring) next() *consumer {
	if r.turn >= len(r.members) {
		r.turn = 0
	}
	r.turn++
	return r.members[r.turn-1]
}

func (r *ring) nextWithRoom() *consumer {
	for range r.members {
		c := r.next()
		if !c.channel.session.Outbox.congested() && (c.noAck || !c.credit.spent() && !c.channel.shared.spent()) {
			return c
		}
	}
	return nil
}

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
			e.touch(r.next().queue)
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

func (e *Engine) dispatch(q *liveQueue) {
	if e.phase != serving || len(q.consumers.members) == 0 {
		return
	}
	for head, ok := q.Head(); ok && q.Deliverable(head); head, ok = q.Head() {
		c := q.consumers.nextWithRoom()
		if c == nil {
			break
		}
		out := c.channel.handOut(q, head, c, c.noAck)
		out.Kind, out.ConsumerTag = Delivery, c.tag
		c.channel.session.Outbox.push(c.channel, out, ticket{})
	}
	e.raiseMark(q, q.lookahead(e.now))
}

// handOut gives the head of q to the channel, for a consumer or for a get.
// The caller must see that q's removals are appended.
func (ch *channel) handOut(q *liveQueue, head queue.Message, c *consumer, noAck bool) Output {
	q.Pop()
	ch.lastTag++
	if noAck {
		q.remove(head.Seq, ch.engine.now)
	} else {
		ch.hold(delivery{tag: ch.lastTag, queue: q, consumer: c, item: head.Item})
	}
	return Output{Tag: ch.lastTag, Redelivered: head.Redelivered, From: q.volume.Blocks, Ref: head.Ref}
}

func (q *liveQueue) remove(seq store.Seq, now time.Time) {
	q.removed = store.Extend(q.removed, seq)
	q.pace.Add(now)
}

func (e *Engine) appendRemovals(q *liveQueue) {
	const maxSpansPerEntry = 16 << 10
	for spans := range slices.Chunk(q.removed, maxSpansPerEntry) {
		e.entry = store.AppendRemove(e.entry[:0], q.ID, spans)
		q.volume.appended = q.volume.Writer.AppendLazily(e.entry)
	}
	q.removed = q.removed[:0]
}

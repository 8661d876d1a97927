package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/death"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// verdict is what a consumer has made of a delivery.
type verdict uint8

const (
	undecided verdict = iota
	acked
	requeued
	rejected
	// withdrawn is the broker's own, on a message that it could not read.
	withdrawn
)

func refusal(requeue bool) verdict {
	if requeue {
		return requeued
	}
	return rejected
}

// delivery is a message that a channel holds.
type delivery struct {
	tag      uint64
	queue    *liveQueue // nil once settled
	consumer *consumer  // nil for a get
	item     store.Item
	since    time.Duration // of uptime
	verdict  verdict       // in an open transaction
}

func (d *delivery) open() bool { return d.queue != nil && d.verdict == undecided }

// unacked is a channel's deliveries, by tag. Settled ones stay as gaps until
// they are the greater part.
type unacked struct {
	deliveries []delivery
	first      int // all before it are settled
	live       int
}

// place returns where a tag is, or would be.
func (u *unacked) place(tag uint64) int {
	if u.first < len(u.deliveries) && u.deliveries[u.first].tag == tag {
		return u.first
	}
	i, _ := slices.BinarySearchFunc(u.deliveries, tag, func(d delivery, tag uint64) int { return cmp.Compare(d.tag, tag) })
	return i
}

func (u *unacked) compact() {
	if len(u.deliveries) > 2*u.live {
		u.deliveries = slices.DeleteFunc(u.deliveries, func(d delivery) bool { return d.queue == nil })
		u.first = 0
	}
	for u.first < len(u.deliveries) && u.deliveries[u.first].queue == nil {
		u.first++
	}
}

func (ch *channel) hold(d *delivery) {
	ch.unacked.deliveries = append(ch.unacked.deliveries, *d)
	ch.count(d, +1)
	if ch.session.guest == nil { // whose own node keeps the time
		ch.engine.remind(&ch.ackTimeout, ch.timeoutOf(d))
	}
}

func (ch *channel) count(d *delivery, change int) {
	ch.unacked.live += change
	ch.engine.unacked += change
	d.queue.unacked += change
	if d.consumer != nil {
		d.consumer.credit.held += change
		ch.shared.held += change
	}
}

// settle handles an ack, a nack or a reject.
func (ch *channel) settle(tag uint64, multiple bool, v verdict) *wire.Exception {
	u := &ch.unacked
	from, to := u.first, len(u.deliveries)
	if !multiple || tag != 0 {
		i := u.place(tag)
		if i == to || u.deliveries[i].tag != tag || !u.deliveries[i].open() {
			return wire.Errorf(wire.PreconditionFailed, "unknown delivery tag %d", tag)
		}
		if to = i + 1; !multiple {
			from = i
		}
	}
	if v != acked {
		ch.session.behind, ch.session.nacked = true, true
	}
	if ch.tx != nil {
		ch.tx.decide(u.deliveries[from:to], multiple, v)
	} else {
		ch.concludeAll(u.deliveries[from:to], v)
	}
	return nil
}

func (ch *channel) concludeAll(deliveries []delivery, v verdict) {
	ch.easeShared()
	for i := range deliveries {
		if d := &deliveries[i]; d.open() {
			ch.conclude(d, v)
		}
	}
	ch.unacked.compact()
}

// easeShared must be called before deliveries are concluded.
func (ch *channel) easeShared() {
	if ch.shared.spent() {
		ch.engine.offer(&ch.consumers)
	}
}

func (ch *channel) conclude(d *delivery, v verdict) {
	e, q := ch.engine, d.queue
	if v == acked && (d.consumer == nil || !d.consumer.noAck) {
		ch.noteOn(q, onAck)
	}
	if q.tap != nil {
		ch.concludeAway(d, v)
		return
	}
	if v != acked && q.settings.DeadLetter != nil {
		ch.session.mayHaveLetters = true
	}
	switch v {
	case requeued:
		e.requeue(q, d.item, ch.session.isOperator())
	case withdrawn:
	case rejected:
		q.pace.Add(e.now)
		e.discard(q, d.item, death.Rejected)
	default:
		q.consumed(d.item.Seq, e.now)
	}
	e.touch(q)
	ch.count(d, -1)
	if d.consumer != nil {
		d.consumer.rejoin()
	}
	*d = delivery{tag: d.tag}
}

func (e *Engine) requeue(q *liveQueue, item store.Item, byOperator bool) {
	// Consumers that a handover drives away are no fault of the message, and nor is an operator's look at it.
	if q.settings.Quorum && e.phase == serving && !q.away && !byOperator {
		if item.Returns++; int64(item.Returns) > q.settings.DeliveryLimit {
			e.discard(q, item, death.DeliveryLimit)
			return
		}
		q.returned = append(q.returned, item)
	}
	q.Requeue(item)
}

func (ch *channel) recover(requeue, noWait bool) *wire.Exception {
	if !requeue {
		return wire.Errorf(wire.NotImplemented, "requeue=false")
	}
	ch.concludeAll(ch.unacked.deliveries, requeued)
	ch.session.behind, ch.session.nacked = true, true
	if !noWait {
		ch.reply(&wire.BasicRecoverOk{}, ticket{})
	}
	return nil
}

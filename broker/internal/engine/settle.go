package engine

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// delivery is a message that a channel holds.
type delivery struct {
	tag      uint64
	queue    *liveQueue // nil once settled
	consumer *consumer  // nil for a get
	item     store.Item
}

// unacked is a channel's deliveries, by tag. Settled ones stay as gaps until
// they are the greater part.
type unacked struct {
	deliveries []delivery
	first      int // all before it are settled
	live       int
}

func (u *unacked) find(tag uint64) (int, bool) {
	i, found := slices.BinarySearchFunc(u.deliveries, tag, func(d delivery, tag uint64) int { return cmp.Compare(d.tag, tag) })
	return i, found && u.deliveries[i].queue != nil
}

func (u *unacked) compact() {
	if len(u.deliveries) > 2*u.live {
		u.deliveries = slices.DeleteFunc(u.deliveries, func(d delivery) bool { return d.queue == nil })
		u.first = 0
	}
}

func (ch *channel) hold(d delivery) {
	ch.unacked.deliveries = append(ch.unacked.deliveries, d)
	ch.count(&d, +1)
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
func (ch *channel) settle(tag uint64, multiple, requeue bool) *wire.Exception {
	if multiple && tag == 0 {
		ch.settleAll(requeue)
		return nil
	}
	i, held := ch.unacked.find(tag)
	switch {
	case !held:
		return wire.Errorf(wire.PreconditionFailed, "unknown delivery tag %d", tag)
	case multiple:
		ch.settleRange(ch.unacked.first, i+1, requeue)
	default:
		ch.settleRange(i, i+1, requeue)
	}
	return nil
}

func (ch *channel) settleAll(requeue bool) {
	ch.settleRange(ch.unacked.first, len(ch.unacked.deliveries), requeue)
}

func (ch *channel) settleRange(from, to int, requeue bool) {
	e, u := ch.engine, &ch.unacked
	if ch.shared.spent() {
		e.offer(&ch.consumers)
	}
	for i := from; i < to; i++ {
		d := &u.deliveries[i]
		if d.queue == nil {
			continue
		}
		if requeue {
			d.queue.Requeue(d.item)
		} else {
			d.queue.remove(d.item.Seq, e.now)
		}
		e.touch(d.queue)
		ch.count(d, -1)
		*d = delivery{tag: d.tag}
	}
	if from == u.first {
		u.first = to
	}
	u.compact()
}

func (ch *channel) recover(requeue, noWait bool) *wire.Exception {
	if !requeue {
		return wire.Errorf(wire.NotImplemented, "requeue=false")
	}
	ch.settleAll(true)
	if !noWait {
		ch.reply(&wire.BasicRecoverOk{}, ticket{})
	}
	return nil
}

package engine

import (
	"slices"

	"github.com/warrenmq/warren/broker/internal/wire"
	"github.com/warrenmq/warren/replicate"
)

const (
	// maxDeliveryBytes is where a connection's consumers are passed over until
	// its writer has caught up.
	maxDeliveryBytes = 512 << 10
	// maxReplyBytes is where a connection is no longer read.
	maxReplyBytes = 8 << 20
)

// Outbox is what a session has to send. Outputs leave in the order that they
// came, except that a delivery need not wait for confirms or for other channels.
type Outbox struct {
	session *Session
	wake    chan struct{} // there is something to take
	room    chan struct{} // something was taken

	waiting       []waiter
	beforeBarrier int  // how many at the end of waiting may have yet to get their barrier
	gated         bool // listed in the engine's gated
	ready         []Output
	batch         uint64 // counts the takes

	deliveryBytes, replyBytes int
	// What the writer took last and has not come back from.
	taken          []Output
	writingReplies bool
	// committing is set while a transaction takes effect, and its reply is yet to be pushed.
	committing bool
}

type waiter struct {
	Output
	ticket  ticket
	channel *channel // nil for the connection's own methods
}

// Ready yields when there may be something to take.
func (o *Outbox) Ready() <-chan struct{} { return o.wake }

// Take returns all that may be sent now. Pass the last result back in once it
// has been written, and keep taking until nothing comes.
func (o *Outbox) Take(written []Output) []Output {
	e := o.session.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase == stopped {
		o.taken = nil
		return emptied(written)
	}
	o.session.sent(written)
	written = emptied(written)
	taken, congested, replyBytes := o.ready, o.congested(), o.replyBytes
	o.ready, o.taken = written, taken
	o.batch++
	for i := range taken {
		o.charge(&taken[i], -1)
	}
	o.writingReplies = o.replyBytes < replyBytes
	if congested {
		e.offer(&o.session.consumers)
		e.flush()
	}
	wakeUp(o.room)
	e.notify()
	return taken
}

func (o *Outbox) idle() bool { return len(o.waiting) == 0 && len(o.ready) == 0 && len(o.taken) == 0 }

// owes reports whether the client would lose by the end of the connection:
// a reply or a confirm, or a delivery that will not be made again.
func (o *Outbox) owes() bool {
	noAck := slices.ContainsFunc(o.session.consumers.members, func(c *consumer) bool { return c.noAck })
	return o.replyBytes > 0 || o.writingReplies || o.committing || noAck && !o.idle()
}

func (o *Outbox) congested() bool { return o.deliveryBytes >= maxDeliveryBytes }

func (o *Outbox) charge(out *Output, sign int) {
	if out.Kind == Delivery {
		o.deliveryBytes += sign * out.cost()
	} else {
		o.replyBytes += sign * out.cost()
	}
}

// push adds an output, which may be sent once its ticket has been reached.
func (o *Outbox) push(ch *channel, out Output, t ticket) {
	e := o.session.engine
	if ch != nil {
		out.Channel = ch.id
	}
	if n := len(o.waiting); n > 0 && out.Kind == Confirm {
		if last := &o.waiting[n-1]; last.Kind == Confirm && last.channel == ch && last.ticket == t {
			last.Tag, last.Multiple = out.Tag, true
			return
		}
	}
	o.charge(&out, +1)
	if (len(o.waiting) == 0 || out.Kind == Delivery && ch.waiting == 0) && e.hasReached(t) {
		o.makeReady(ch, &out)
		return
	}

	o.waiting = append(o.waiting, waiter{out, t, ch})
	if ch != nil && out.Kind != Confirm {
		ch.waiting++
	}
	if o.beforeBarrier == 0 && t.needsBarrier {
		e.needBarrier = append(e.needBarrier, o)
	}
	if o.beforeBarrier > 0 || t.needsBarrier {
		o.beforeBarrier++
	}
	if !o.gated {
		o.gated = true
		e.gated = append(e.gated, o)
	}
}

func (o *Outbox) setBarrier(barrier replicate.Mark) {
	for i := len(o.waiting) - o.beforeBarrier; i < len(o.waiting); i++ {
		if t := &o.waiting[i].ticket; t.needsBarrier {
			t.home, t.needsBarrier = barrier, false
		}
	}
	o.beforeBarrier = 0
}

// release makes ready, in order, the outputs whose tickets have been reached.
func (o *Outbox) release() {
	n := 0
	for ; n < len(o.waiting) && o.session.engine.hasReached(o.waiting[n].ticket); n++ {
		w := &o.waiting[n]
		if w.channel != nil && w.Kind != Confirm {
			w.channel.waiting--
		}
		if w.Kind == Confirm && w.ticket.remote != nil && w.ticket.remote.refused {
			w.Output = Output{Channel: w.Channel, Method: &wire.BasicNack{DeliveryTag: w.Tag}}
		}
		o.makeReady(w.channel, &w.Output)
	}
	o.waiting = slices.Delete(o.waiting, 0, n)
}

// openConfirm is a confirm in ready that a later one may be folded into.
type openConfirm struct {
	batch uint64
	place int // counted from 1
}

func (o *Outbox) makeReady(ch *channel, out *Output) {
	if out.Kind == Confirm {
		ch.noteAnswers(out.Tag)
	} else if nack, refused := out.Method.(*wire.BasicNack); refused {
		ch.answered = nack.DeliveryTag
	}
	switch {
	case out.Kind == Confirm && ch.confirm.batch == o.batch && ch.confirm.place > 0:
		earlier := &o.ready[ch.confirm.place-1]
		earlier.Tag, earlier.Multiple = out.Tag, true
		o.charge(out, -1)
		return
	case out.Kind == Confirm:
		ch.confirm = openConfirm{o.batch, len(o.ready) + 1}
	case out.Kind != Delivery && ch != nil:
		ch.confirm = openConfirm{} // or a confirm would overtake its return
	}
	if o.ready = append(o.ready, *out); len(o.ready) == 1 {
		wakeUp(o.wake)
	}
}

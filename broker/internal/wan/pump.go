package wan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A refused message is offered again after a pause that doubles between these.
const leastRetryPause, mostRetryPause = 10 * time.Millisecond, 5 * time.Second

var errCancelled = errors.New("the consumer was cancelled, as happens when its queue is deleted")

// forwarding is what differs between the kinds of link.
type forwarding struct {
	// route addresses a message, or says that it is not to be passed on.
	route func(m *message, redelivered bool) (forward bool)
	// mandatory keeps a message that reaches no queue. redeclare, if it is not nil, is called before that is sent again.
	mandatory bool
	redeclare func() error
}

// pump publishes deliveries without waiting for each, and acknowledges them as they are confirmed.
//
// What the destination refuses is held and sent again, and nothing new is taken meanwhile.
// Giving it back would count against a delivery limit at the source, which may then drop it.
type pump struct {
	*attempt
	forwarding
	sender, receiver *end
	in, out          *amqp.Channel
	// returns has room for all that is in flight, since the library drops what it cannot hand over.
	returns chan amqp.Return
	// taken is the tag of the last delivery.
	taken uint64

	// Both are in the order of their tags. Unless there is a refusal, those in flight come before those held.
	inFlight, held []*message
	refusal        error
	unrouted       bool
	// maxInFlight is starts from one after any trouble, so that few are repeated if that comes again.
	maxInFlight int
	retryPause  time.Duration
}

func (a *attempt) newPump(sender, receiver *end, f forwarding) (p *pump, err error) {
	p = &pump{attempt: a, forwarding: f, sender: sender, receiver: receiver, maxInFlight: a.window()}
	if a.lastUnsettled {
		p.maxInFlight = 1
	}
	if p.in, err = a.channel(sender); err != nil {
		return nil, err
	}
	prefetch := int64(a.window())
	if a.leftToMove > 0 {
		prefetch = min(prefetch, a.leftToMove)
	}
	if err := p.in.Qos(int(prefetch), 0, false); err != nil {
		return nil, sender.wrap(err)
	}
	if p.out, err = a.channel(receiver); err != nil {
		return nil, err
	}
	a.watchAlarms(receiver)
	if !p.confirms() {
		return p, nil
	}
	if f.mandatory {
		p.returns = p.out.NotifyReturn(make(chan amqp.Return, a.window()))
	}
	return p, receiver.wrap(p.out.Confirm(false))
}

func (p *pump) confirms() bool { return p.ackMode != onPublish && p.ackMode != noAck }

func (a *attempt) watchAlarms(e *end) {
	notices := e.NotifyBlocked(make(chan amqp.Blocking, 1))
	a.tasks.Go(func() {
		for notice := range notices {
			if notice.Active {
				a.noteAlarm(e.wrap(fmt.Errorf("it takes no messages just now: %s", notice.Reason)).Error())
			} else {
				a.noteAlarm("")
			}
		}
	})
}

func (p *pump) consume(queue, tag string, arguments amqp.Table) (<-chan amqp.Delivery, error) {
	deliveries, err := p.in.Consume(queue, tag, false, false, false, false, arguments)
	return deliveries, p.sender.wrap(err)
}

func (p *pump) announce() {
	if p.enter(running, nil) {
		p.log.Info("a link is running", "from", p.sender.address.String(), "to", p.receiver.address.String())
	}
}

// run returns nil once a shovel has moved all that it was to, and errCancelled once the last delivery is settled.
func (p *pump) run(deliveries <-chan amqp.Delivery) error {
	err := p.move(deliveries)
	p.tasks.Go(func() {
		for range deliveries { // the source gives these to the next attempt
		}
	})
	if len(p.inFlight) > 0 {
		p.windUp()
		p.lastUnsettled = !p.settleInFlight()
	}
	return err
}

// settleInFlight settles what it can of the messages in flight, so that they are not sent twice. It reports whether that was all.
func (p *pump) settleInFlight() bool {
	for len(p.inFlight) > 0 {
		select {
		case <-p.inFlight[0].confirmation.Done():
		case <-p.sockets.Done():
			return false
		}
		if p.settle() != nil {
			return false
		}
	}
	return true
}

func (p *pump) move(deliveries <-chan amqp.Delivery) (err error) {
	for err == nil {
		unsettled := len(p.inFlight) + len(p.held)
		p.pending.Store(int64(unsettled))
		room := p.refusal == nil && len(p.inFlight) < p.maxInFlight
		var next <-chan amqp.Delivery
		var answered <-chan struct{}
		switch {
		case p.ctx.Err() != nil:
			return p.ctx.Err()
		case p.leftToMove == 0:
			return nil
		case unsettled == 0 && deliveries == nil:
			return p.sender.wrap(errCancelled)
		case p.refusal != nil && len(p.inFlight) == 0:
			err = p.prepareRetry()
			continue
		case room && len(p.held) > 0:
			m := p.held[0]
			p.held[0], p.held = nil, p.held[1:]
			err = p.send(m)
			continue
		case room && int64(unsettled) != p.leftToMove:
			next = deliveries
		}
		if len(p.inFlight) > 0 {
			answered = p.inFlight[0].confirmation.Done()
		}
		select {
		case d, open := <-next:
			if open {
				err = p.take(&d)
			} else {
				deliveries = nil
			}
		case <-answered:
			err = p.settle()
		case <-p.ctx.Done():
		}
	}
	return err
}

func (p *pump) take(d *amqp.Delivery) error {
	// The library drops a delivery to a consumer that has been cancelled, and the ack of a later one would cover it.
	if p.taken++; d.DeliveryTag != p.taken {
		return p.sender.wrap(errors.New("a delivery has gone astray; the link connects again, to be given it anew"))
	}
	m := messageOf(d)
	switch {
	case !p.route(m, d.Redelivered):
		p.sender.intake.settled()
		return p.ack(m.tag, false)
	case p.confirms():
		return p.send(m)
	case p.ackMode == noAck:
		if err := p.ack(m.tag, false); err != nil {
			return err
		}
	}
	if err := p.out.Publish(m.exchange, m.key, false, false, m.Publishing); err != nil {
		return p.receiver.wrap(err)
	}
	if p.noteMoved(); p.ackMode == onPublish {
		return p.ack(m.tag, false)
	}
	return nil
}

func (p *pump) send(m *message) (err error) {
	m.returned = false
	if m.confirmation, err = p.out.PublishWithDeferredConfirm(m.exchange, m.key, p.mandatory, false, m.Publishing); err != nil {
		return p.receiver.wrap(err)
	}
	p.inFlight = append(p.inFlight, m)
	return nil
}

func (p *pump) ack(tag uint64, andEarlier bool) error {
	return p.sender.wrap(p.in.Ack(tag, andEarlier))
}

func (p *pump) noteMoved() {
	p.forwarded.Add(1)
	p.sender.intake.settled()
	if p.leftToMove > 0 {
		p.leftToMove--
	}
}

// settle deals with the oldest messages in flight, as far as they have been answered.
func (p *pump) settle() (err error) {
	var through uint64
	for err == nil && len(p.inFlight) > 0 && isDone(p.inFlight[0].confirmation.Done()) {
		m := p.inFlight[0]
		// A return comes before its confirm, and the end of a channel looks like a nack.
		if err = p.noteReturns(); err == nil && !m.confirmation.Acked() && p.out.IsClosed() {
			err = p.receiver.wrap(amqp.ErrClosed)
		}
		if err != nil {
			break
		}
		p.inFlight[0], p.inFlight = nil, p.inFlight[1:]
		switch {
		case m.returned || !m.confirmation.Acked():
			p.hold(m)
		case p.refusal != nil:
			p.noteMoved()
			err = p.ack(m.tag, false)
		default:
			p.noteMoved()
			through, p.maxInFlight = m.tag, min(p.maxInFlight+1, p.window())
		}
	}
	if through == 0 {
		return err
	}
	if p.lastUnsettled = false; p.retryPause > 0 && p.refusal == nil {
		p.retryPause = 0
		p.enter(running, nil)
	}
	return cmp.Or(err, p.ack(through, true))
}

func isDone(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// noteReturns marks every message that a return could be of, since it has no number. A wrong mark costs a duplicate.
func (p *pump) noteReturns() error {
	for len(p.returns) > 0 {
		r, found := <-p.returns, false
		for _, m := range p.inFlight {
			if m.exchange == r.Exchange && m.key == r.RoutingKey && m.MessageId == r.MessageId && bytes.Equal(m.Body, r.Body) {
				m.returned, found = true, true
			}
		}
		if !found {
			return p.receiver.wrap(errors.New("it returned a message that is not in flight"))
		}
	}
	return nil
}

func (p *pump) hold(m *message) {
	at, _ := slices.BinarySearchFunc(p.held, m.tag, func(other *message, tag uint64) int { return cmp.Compare(other.tag, tag) })
	p.held, p.unrouted = slices.Insert(p.held, at, m), p.unrouted || m.returned
	switch {
	case p.refusal != nil:
	case !m.returned:
		p.refusal = errors.New("it refuses a message, as a full queue does; the link keeps it, and tries again")
	case m.exchange == "":
		p.refusal = fmt.Errorf("there is no queue %q; the link keeps the message, and tries again", m.key)
	default:
		p.refusal = fmt.Errorf("exchange %q routes the key %q to no queue, so the link keeps the message; bind one, or set dest-drop-unroutable", m.exchange, m.key)
	}
}

func (p *pump) prepareRetry() error {
	// A consumer that keeps a full queue moving is no cause for a warning.
	if p.enter(blocked, p.receiver.wrap(p.refusal)); p.retryPause < time.Second && 2*p.retryPause >= time.Second {
		p.log.Warn("a link is held up", "error", p.receiver.wrap(p.refusal))
	}
	p.retryPause = min(max(2*p.retryPause, leastRetryPause), mostRetryPause)
	sleep(p.ctx, p.retryPause)
	redeclare := p.unrouted && p.redeclare != nil && p.ctx.Err() == nil
	if p.refusal, p.unrouted, p.maxInFlight = nil, false, 1; redeclare {
		return p.redeclare()
	}
	return nil
}

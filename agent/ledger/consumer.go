package ledger

import (
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	consumerTag = "ledger"
	// The prefetch is the smaller of these two.
	maxPrefetch      = 1024
	maxPrefetchBytes = 64 << 20
	// ackDelay lets one ack cover many messages. With an ack for each, the consumer
	// falls ever further behind a publisher that has no rate.
	ackDelay = time.Millisecond
	// lull is how long a finishing consumer goes without a delivery before it asks what is left.
	// To ask between deliveries would cost a round trip for each, once the broker is slow.
	lull = 10 * time.Millisecond
)

var errDeliveriesEnded = errors.New("the broker stopped delivering")

// consume receives until the publisher has settled and the queue is empty, or the
// link fails.
func (r *Run) consume(l *link) error {
	deliveries, err := r.subscribe(l)
	if err != nil {
		return err
	}

	var lastTag uint64
	var ackDue, askBacklog <-chan time.Time
	settled, quiet := r.settled, time.NewTimer(lull)
	for {
		quiet.Reset(lull)
		select {
		case delivery, open := <-deliveries:
			if !open {
				return errDeliveriesEnded
			}
			r.record(delivery)
			lastTag = delivery.DeliveryTag
			if ackDue == nil {
				ackDue = time.After(ackDelay)
			}
		case <-ackDue:
			ackDue = nil
			if err := l.Ack(lastTag, true); err != nil {
				return err
			}
		case <-settled:
			settled, askBacklog = nil, quiet.C
		case <-askBacklog:
			queue, err := r.declareQueue(l)
			if err != nil {
				return err
			}
			if queue.Messages == 0 && ackDue == nil {
				return r.readToEnd(l, deliveries)
			}
		}
	}
}

// subscribe waits until the broker has given up the consumer of an earlier link.
// The messages that it holds would otherwise come back behind later ones, through
// no fault of the broker's.
func (r *Run) subscribe(l *link) (<-chan amqp.Delivery, error) {
	for {
		queue, err := r.declareQueue(l)
		if err != nil {
			return nil, err
		}
		if queue.Consumers == 0 {
			break
		}
		time.Sleep(reconnectPause)
	}
	if err := l.Qos(min(maxPrefetch, maxPrefetchBytes/r.options.BodyBytes), 0, false); err != nil {
		return nil, err
	}
	return l.Consume(r.options.Queue, consumerTag, false, false, false, false, nil)
}

// readToEnd takes what is still on its way, and then has the broker itself say
// that the queue is empty. A closing message would not do: it too can be lost.
func (r *Run) readToEnd(l *link, deliveries <-chan amqp.Delivery) error {
	if err := l.Cancel(consumerTag, false); err != nil {
		return err
	}
	for {
		delivery, found := <-deliveries
		if !found {
			var err error
			if delivery, found, err = l.Get(r.options.Queue, false); err != nil || !found {
				return err
			}
		}
		r.record(delivery)
		if err := delivery.Ack(false); err != nil {
			return err
		}
	}
}

func (r *Run) record(delivery amqp.Delivery) {
	r.locked(func() { r.book.receive(delivery.Body, delivery.Redelivered) })
}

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
	// backlogInterval is how often a finishing consumer asks what is left.
	backlogInterval = 10 * time.Millisecond
)

var errDeliveriesEnded = errors.New("the broker stopped delivering")

// consume receives until the publisher has settled and the queue is empty, or the
// link fails.
func (r *Run) consume(l *link) error {
	if _, err := r.declareQueue(l); err != nil {
		return err
	}
	if err := l.Qos(min(maxPrefetch, maxPrefetchBytes/r.options.BodyBytes), 0, false); err != nil {
		return err
	}
	deliveries, err := l.Consume(r.options.Queue, consumerTag, false, false, false, false, nil)
	if err != nil {
		return err
	}

	settled := r.settled
	var askBacklog <-chan time.Time
	for {
		select {
		case delivery, open := <-deliveries:
			if !open {
				return errDeliveriesEnded
			}
			if err := r.accept(delivery); err != nil {
				return err
			}
		case <-settled:
			settled, askBacklog = nil, time.Tick(backlogInterval)
		case <-askBacklog:
			queue, err := r.declareQueue(l)
			if err != nil {
				return err
			}
			// Another consumer is an earlier link that the broker has yet to give
			// up, along with the messages that it holds.
			if queue.Messages == 0 && queue.Consumers <= 1 {
				return r.readToEnd(l, deliveries)
			}
		}
	}
}

// readToEnd takes what is still on its way, and then has the broker itself say
// that the queue is empty. A closing message would not do: it too can be lost.
func (r *Run) readToEnd(l *link, deliveries <-chan amqp.Delivery) error {
	if err := l.Cancel(consumerTag, false); err != nil {
		return err
	}
	for delivery := range deliveries {
		if err := r.accept(delivery); err != nil {
			return err
		}
	}
	for {
		delivery, found, err := l.Get(r.options.Queue, false)
		if err != nil || !found {
			return err
		}
		if err := r.accept(delivery); err != nil {
			return err
		}
	}
}

func (r *Run) accept(delivery amqp.Delivery) error {
	r.locked(func() { r.book.receive(delivery.Body, delivery.Redelivered) })
	return delivery.Ack(false)
}

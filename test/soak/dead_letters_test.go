package soak

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

const expiring, rejecting, graveyard = "home.expiring", "mirrored.rejecting", "home.graveyard"

// deadLetters expire from one queue into a second, whose consumer rejects them into a third.
type deadLetters struct {
	*tally
	declared                                  map[string]amqp.Table
	stopPublisher, stopRejecter, stopConsumer func()
}

func (c *campaign) startDeadLetters() stream {
	s := &deadLetters{tally: c.newTally(graveyard), declared: map[string]amqp.Table{
		expiring:  {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": rejecting, "x-message-ttl": 200},
		rejecting: {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": graveyard},
		graveyard: nil,
	}}
	c.declare(s.declared)
	s.stopPublisher, s.stopRejecter, s.stopConsumer = c.keepAt(s.publish), c.keepAt(reject), c.keepAt(s.consume(graveyard))
	return s
}

func (s *deadLetters) publish(ch *amqp.Channel) error {
	if err := ch.Confirm(false); err != nil {
		return err
	}
	for ; ; time.Sleep(10 * time.Millisecond) {
		number, message := s.issue()
		outcome, err := ch.PublishWithDeferredConfirm("", expiring, false, false, message)
		if err != nil {
			return err
		}
		if outcome.Wait() {
			s.learn(number, promised)
		}
	}
}

func reject(ch *amqp.Channel) error {
	deliveries, err := ch.Consume(rejecting, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	for delivery := range deliveries {
		_ = delivery.Reject(false) // if it fails, the deliveries end
	}
	return amqp.ErrClosed
}

func (s *deadLetters) settle() uint64 {
	s.stopPublisher()
	confirmed := s.check(false)
	s.stopRejecter()
	s.stopConsumer()
	s.c.remove(s.declared)
	return confirmed
}

func (s *deadLetters) mayWaitForANode() bool { return s.c.mode == admin.ActiveActive }

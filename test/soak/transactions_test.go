package soak

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

// transactions each publish to two queues, and every fifth is rolled back.
type transactions struct {
	*tally
	declared              map[string]amqp.Table
	stopPublisher         func()
	stopFirst, stopSecond func()
}

func (c *campaign) startTransactions() stream {
	const first, second = "home.debits", "mirrored.credits"
	s := &transactions{tally: c.newTally(first, second), declared: map[string]amqp.Table{first: nil, second: nil}}
	c.declare(s.declared)
	s.stopPublisher, s.stopFirst, s.stopSecond = c.keepAt(s.publish), c.keepAt(s.consume(first)), c.keepAt(s.consume(second))
	return s
}

func (s *transactions) publish(ch *amqp.Channel) error {
	err := ch.Tx()
	for ; err == nil; time.Sleep(10 * time.Millisecond) {
		err = s.transact(ch)
	}
	return err
}

func (s *transactions) transact(ch *amqp.Channel) error {
	number, message := s.issue()
	if number%5 == 0 {
		s.learn(number, withdrawn)
	}
	for _, queue := range s.queues {
		if err := ch.Publish("", queue, false, false, message); err != nil {
			return err
		}
	}
	if number%5 == 0 {
		return ch.TxRollback()
	}
	if err := ch.TxCommit(); err != nil {
		return err
	}
	s.learn(number, promised)
	return nil
}

func (s *transactions) settle() uint64 {
	s.stopPublisher()
	confirmed := s.check(s.c.mode == admin.ActivePassive) // across volumes, a transaction is not atomic
	s.stopFirst()
	s.stopSecond()
	s.c.remove(s.declared)
	return confirmed
}

func (s *transactions) mayWaitForANode() bool { return s.c.mode == admin.ActiveActive }

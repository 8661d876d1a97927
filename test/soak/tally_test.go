package soak

import (
	"errors"
	"fmt"
	"strconv"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

// fate is what a publisher knows of a message.
type fate int

const (
	inDoubt fate = iota
	promised
	withdrawn
)

// tally accounts for messages that are each published once, and should reach every one of some queues.
type tally struct {
	c      *campaign
	queues []string

	mu       sync.Mutex
	fates    []fate
	promises int
	arrived  map[arrival]bool
	breaches []error
}

type arrival struct {
	queue  string
	number int
}

func (c *campaign) newTally(queues ...string) *tally {
	return &tally{c: c, queues: queues, arrived: make(map[arrival]bool)}
}

func (t *tally) issue() (number int, message amqp.Publishing) {
	t.mu.Lock()
	defer t.mu.Unlock()
	number, t.fates = len(t.fates), append(t.fates, inDoubt)
	return number, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: strconv.AppendInt(nil, int64(number), 10)}
}

func (t *tally) learn(number int, f fate) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.fates[number] = f; f == promised {
		t.promises++
	}
}

// consume is a client's work.
func (t *tally) consume(queue string) func(*amqp.Channel) error {
	return func(ch *amqp.Channel) error {
		deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
		if err != nil {
			return err
		}
		for delivery := range deliveries {
			t.receive(queue, delivery)
			_ = delivery.Ack(false) // if it fails, the deliveries end
		}
		return amqp.ErrClosed
	}
}

func (t *tally) receive(queue string, delivery amqp.Delivery) {
	t.mu.Lock()
	defer t.mu.Unlock()
	number, err := strconv.Atoi(string(delivery.Body))
	switch {
	case err != nil || number >= len(t.fates):
		t.breaches = append(t.breaches, fmt.Errorf("%s had %q, which nobody sent", queue, delivery.Body))
	case t.fates[number] == withdrawn:
		t.breaches = append(t.breaches, fmt.Errorf("%s had %d, which was rolled back", queue, number))
	case t.arrived[arrival{queue, number}] && !delivery.Redelivered:
		t.breaches = append(t.breaches, fmt.Errorf("%s had %d again, not marked as redelivered: %v", queue, number, delivery.Headers))
	}
	t.arrived[arrival{queue, number}] = true
}

func (t *tally) promisedSoFar() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.promises
}

func (t *tally) flows() {
	before := t.promisedSoFar()
	t.c.eventually("a message for "+t.queues[0], func() error {
		if t.promisedSoFar() == before {
			return errors.New("none was confirmed")
		}
		return nil
	})
}

// check waits until every promised message is in all the queues. If together is set,
// so must any other be that is in one of them.
func (t *tally) check(together bool) uint64 {
	t.c.eventually("the last messages", func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		for number, f := range t.fates {
			var missing []string
			for _, queue := range t.queues {
				if !t.arrived[arrival{queue, number}] {
					missing = append(missing, queue)
				}
			}
			if len(missing) > 0 && (f == promised || together && len(missing) < len(t.queues)) {
				return fmt.Errorf("%v lack message %d of %d (confirmed: %t)", missing, number, len(t.fates), f == promised)
			}
		}
		return nil
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	t.c.must(errors.Join(t.breaches...))
	return uint64(t.promises)
}

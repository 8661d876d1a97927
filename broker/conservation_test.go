package broker_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

var workloads = flag.Uint64("workloads", 3, "how many seeds TestNoConfirmedMessageIsLost runs")

// sources all send their dead messages to the queue "dead".
var sources = map[string]amqp.Table{
	"plain":    {},
	"ranked":   {"x-max-priority": 3},
	"quorum":   {"x-queue-type": "quorum", "x-delivery-limit": 2},
	"short":    {"x-max-length": 3, "x-max-priority": 2},
	"brief":    {"x-message-ttl": 1},
	"refusing": {"x-queue-type": "quorum", "x-max-length": 8, "x-overflow": "reject-publish", "x-dead-letter-strategy": "at-least-once"},
}

// actor is a client that goes on until its node fails.
type actor struct {
	client
	*ledger
	*rand.Rand
	transacts bool
}

func (a actor) publish(name string) error {
	var batch []*parcel
	var confirmations []*amqp.DeferredConfirmation
	queues := slices.Sorted(maps.Keys(sources))
	if a.transacts { // a refusal would make the commit partial
		queues = slices.DeleteFunc(queues, func(q string) bool { return q == "refusing" })
	}
	for range 1 + a.IntN(12) {
		priority, size := uint8(a.IntN(4)), a.IntN(200)
		if a.IntN(60) == 0 {
			size = a.IntN(400 << 10)
		}
		p := a.add(fmt.Sprint(name, priority), size)
		message := amqp.Publishing{MessageId: strconv.Itoa(p.place), Priority: priority, Body: p.body()}
		if a.IntN(10) == 0 {
			message.Expiration = strconv.Itoa(a.IntN(3))
		}
		confirmation, err := a.PublishWithDeferredConfirm("in", queues[a.IntN(len(queues))], false, false, message)
		if err != nil {
			return err
		}
		batch, confirmations = append(batch, p), append(confirmations, confirmation)
	}
	confirm := func(p *parcel) { p.confirmed = true }
	if !a.transacts {
		for i, confirmation := range confirmations {
			if confirmation.Wait() {
				a.note(batch[i:i+1], confirm)
			}
		}
		return nil
	}
	if a.IntN(5) == 0 {
		a.note(batch, func(p *parcel) { p.gone = true })
		return a.TxRollback()
	}
	a.note(batch, func(p *parcel) { p.batch = batch })
	err := a.TxCommit()
	if err == nil {
		a.note(batch, confirm)
	}
	return err
}

func (a actor) settle(queue string, d amqp.Delivery) {
	parcels, verdict := []*parcel{a.delivered(queue, d)}, a.IntN(10)
	switch {
	case verdict < 2:
		_ = d.Nack(false, true)
	case verdict < 4 && queue != "dead":
		_ = d.Reject(false)
	default:
		a.note(parcels, func(p *parcel) { p.acked = true })
		_ = d.Ack(false)
	}
	if a.transacts && a.TxCommit() == nil && verdict >= 4 {
		a.note(parcels, func(p *parcel) { p.gone = true })
	}
}

// meddle changes a policy, and purges or replaces a queue that shares its messages with the others.
func (a actor) meddle(operator admin.Broker) error {
	limit := admin.Table{[]string{"max-length", "message-ttl"}[a.IntN(2)]: a.IntN(20)}
	if err := operator.SetPolicy(a.ledger.t.Context(), admin.Policy{Vhost: "/", Name: "p", Pattern: "^ranked$", ApplyTo: "all", Definition: limit}); err != nil {
		return err
	}
	_, _ = a.QueueDeclare("copies", true, false, false, false, nil)
	_ = a.QueueBind("copies", "#", "in", false, nil)
	if a.IntN(2) == 0 {
		return errorOf(a.QueuePurge("copies", false))
	}
	return errorOf(a.QueueDelete("copies", false, false, false))
}

// work starts the clients of one epoch. Those that publish do so until the ledger has so many messages.
func (l *ledger) work(n *node, seeds *rand.Rand, messages int) *sync.WaitGroup {
	cast := func(transacts bool) actor {
		connect := n.client
		if transacts {
			connect = n.transactor
		}
		return actor{connect(), l, rand.New(rand.NewPCG(seeds.Uint64(), 0)), transacts}
	}
	var clients sync.WaitGroup
	for _, queue := range append(slices.Sorted(maps.Keys(sources)), "dead") {
		if messages > 0 && seeds.IntN(4) == 0 {
			continue // so that a backlog builds up
		}
		a := cast(seeds.IntN(3) == 0)
		deliveries := a.consume(queue, seeds.IntN(8))
		clients.Go(func() {
			for d := range deliveries {
				a.settle(queue, d)
			}
		})
	}
	meddler, operator := cast(false), n.service.Admin()
	repeat := func(step func() error) {
		clients.Go(func() {
			for err := error(nil); err == nil && l.count() < messages; {
				err = step()
			}
		})
	}
	repeat(func() error { return meddler.meddle(operator) })
	for i, a := range []actor{cast(false), cast(false), cast(true)} {
		repeat(func() error { return a.publish(strconv.Itoa(i)) })
	}
	return &clients
}

func TestNoConfirmedMessageIsLost(t *testing.T) {
	t.Parallel()
	for seed := range *workloads {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			seeds, l, p := rand.New(rand.NewPCG(seed, 0)), &ledger{t: t, latest: map[[2]string]int{}}, startPairWith(t, traits{cramped: seed%3 > 0})
			n, c := p.active, p.active.client()
			c.declare("dead")
			c.declareExchange("in", "topic", nil)
			for queue, arguments := range sources {
				c.declareWith(queue, deadLetteringTo("dead", maps.Clone(arguments)))
				check(c.QueueBind(queue, queue, "in", false, nil))
			}
			for epoch := uint64(2); epoch < 7; epoch++ {
				failAt := l.count() + 1 + seeds.IntN(300)
				clients := l.work(n, seeds, failAt+1000)
				eventually(t, "it is time to fail", func() bool { return l.count() >= failAt })
				if seeds.IntN(3) == 0 {
					check(n.service.Drain(t.Context()))
				}
				if n == p.active {
					n = p.failOver()
				} else {
					n.restart(epoch)
				}
				clients.Wait()
			}
			clients := l.work(n, seeds, 0)
			eventually(t, "all that was confirmed has been consumed", l.balanced)
			n.crash()
			clients.Wait()
		})
	}
}

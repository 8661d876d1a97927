package broker_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func (n *node) uri() string { return "amqp://guest:guest@" + n.address }

func (n *node) dial() *amqp.Connection {
	connection := must(amqp.Dial(n.uri()))
	n.t.Cleanup(func() { _ = connection.CloseDeadline(time.Now().Add(time.Second)) })
	return connection
}

// client is a channel in confirm mode on a connection of its own.
type client struct {
	*amqp.Channel
	t          testing.TB
	connection *amqp.Connection
}

func (n *node) client() client {
	return client{t: n.t, connection: n.dial()}.sibling()
}

func (n *node) transactor() client {
	connection := n.dial()
	c := client{must(connection.Channel()), n.t, connection}
	check(c.Tx())
	return c
}

// sibling opens another channel on the same connection.
func (c client) sibling() client {
	c.Channel = must(c.connection.Channel())
	check(c.Confirm(false))
	return c
}

func (c client) declare(queues ...string) {
	for _, queue := range queues {
		must(c.QueueDeclare(queue, true, false, false, false, nil))
	}
}

func (c client) declareWith(queue string, arguments amqp.Table) {
	must(c.QueueDeclare(queue, true, false, false, false, arguments))
}

// deadLetteringTo adds the arguments that send a queue's dead messages to another.
func deadLetteringTo(queue string, arguments amqp.Table) amqp.Table {
	arguments["x-dead-letter-exchange"], arguments["x-dead-letter-routing-key"] = "", queue
	return arguments
}

func (c client) declareExchange(name, kind string, arguments amqp.Table) {
	check(c.ExchangeDeclare(name, kind, true, false, false, false, arguments))
}

func (c client) ready(queue string) int {
	return must(c.QueueDeclarePassive(queue, false, false, false, false, nil)).Messages
}

// awaitCommit asks a queue a question, whose answer follows the commit of all that the channel has done to it.
func (c client) awaitCommit(queue string) { c.ready(queue) }

func (c client) exists(queue string) bool {
	return c.finds(func(on *amqp.Channel) error {
		return errorOf(on.QueueDeclarePassive(queue, false, false, false, false, nil))
	})
}

func (c client) hasExchange(name string) bool {
	return c.finds(func(on *amqp.Channel) error {
		return on.ExchangeDeclarePassive(name, "", false, false, false, false, nil)
	})
}

// finds asks on a channel of its own, since a refusal closes that.
func (c client) finds(ask func(on *amqp.Channel) error) bool {
	channel := must(c.connection.Channel())
	defer channel.Close()
	err := ask(channel)
	if code(err) != amqp.NotFound && code(err) != amqp.ResourceLocked {
		check(err)
	}
	return code(err) != amqp.NotFound
}

func (c client) confirmed(confirmation *amqp.DeferredConfirmation) bool {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	return must(confirmation.WaitContext(ctx))
}

func (c client) send(exchange, key string, message amqp.Publishing) {
	c.t.Helper()
	equal(c.t, "confirmed", c.confirmed(must(c.PublishWithDeferredConfirm(exchange, key, false, false, message))), true)
}

// sendMany waits only for the last confirm.
func (c client) sendMany(exchange, key string, count int, message func(i int) amqp.Publishing) {
	c.t.Helper()
	for i := range count - 1 {
		check(c.Publish(exchange, key, false, false, message(i)))
	}
	c.send(exchange, key, message(count-1))
}

// fill publishes the numbers below count.
func (c client) fill(queue string, count int) {
	c.t.Helper()
	c.sendMany("", queue, count, numbered)
}

func (c client) fillLabelled(exchange, key string, count, bodyBytes int) {
	c.t.Helper()
	c.sendMany(exchange, key, count, func(i int) amqp.Publishing { return labelled(i, bodyBytes) })
}

// declareFilled declares a queue that has the numbers below count.
func (n *node) declareFilled(queue string, count int) {
	c := n.client()
	c.declare(queue)
	c.fill(queue, count)
}

func (c client) consume(queue string, prefetch int) <-chan amqp.Delivery {
	check(c.Qos(prefetch, 0, false))
	return must(c.Consume(queue, "", false, false, false, false, nil))
}

// consumeWith consumes from "q".
func (c client) consumeWith(arguments amqp.Table) <-chan amqp.Delivery {
	return must(c.Consume("q", "", false, false, false, false, arguments))
}

func (c client) get(queue string) amqp.Delivery {
	c.t.Helper()
	delivery, ok, err := c.Get(queue, false)
	check(err)
	equal(c.t, "a message is in "+queue, ok, true)
	return delivery
}

// post publishes without waiting for the confirms.
func (c client) post(queue string, bodies ...string) {
	for _, body := range bodies {
		check(c.Publish("", queue, false, false, saying(body)))
	}
}

// say waits for each confirm, so each message has a block of its own.
func (c client) say(queue string, bodies ...string) {
	for _, body := range bodies {
		c.send("", queue, saying(body))
	}
}

// expect empties a queue, and demands the bodies that it held, with spaces between them.
func (c client) expect(queue, want string) {
	c.t.Helper()
	var bodies []string
	for {
		d, ok, err := c.Get(queue, true)
		if check(err); !ok {
			break
		}
		bodies = append(bodies, string(d.Body))
	}
	equal(c.t, "the messages in "+queue, strings.Join(bodies, " "), want)
}

// wantNumbers consumes a queue, which must have just the numbers below count, in order.
func (c client) wantNumbers(queue string, count int) {
	c.t.Helper()
	equal(c.t, "messages in "+queue, c.ready(queue), count)
	deliveries := must(c.Consume(queue, "", true, false, false, false, nil))
	for i := range count {
		equal(c.t, "the next message in "+queue, number(receive(c.t, deliveries)), i)
	}
}

func (c client) awaitReady(queue string, count int) {
	c.t.Helper()
	eventually(c.t, queue+" has its messages", func() bool { return c.ready(queue) == count })
}

func (c client) closes() <-chan *amqp.Error { return c.NotifyClose(make(chan *amqp.Error, 1)) }

func (c client) connectionCloses() <-chan *amqp.Error {
	return c.connection.NotifyClose(make(chan *amqp.Error, 1))
}

// code is zero unless the broker has refused.
func code(err error) int {
	refusal, _ := errors.AsType[*amqp.Error](err)
	if refusal == nil {
		return 0
	}
	return refusal.Code
}

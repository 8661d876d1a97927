package broker_test

import (
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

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

func saying(body string) amqp.Publishing { return amqp.Publishing{Body: []byte(body)} }

// post publishes without waiting for the confirms.
func (c client) post(queue string, bodies ...string) {
	for _, body := range bodies {
		check(c.Publish("", queue, false, false, saying(body)))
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

func (c client) awaitReady(queue string, count int) {
	c.t.Helper()
	eventually(c.t, queue+" has its messages", func() bool { return c.ready(queue) == count })
}

func (c client) closes() <-chan *amqp.Error { return c.NotifyClose(make(chan *amqp.Error, 1)) }

func (n *node) setPolicy(pattern string, definition admin.Table) {
	check(n.service.Admin().SetPolicy(n.t.Context(), admin.Policy{Vhost: "/", Name: pattern, Pattern: pattern, ApplyTo: "all", Definition: definition}))
}

package wan

import (
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

// onNewChannel makes a request on a channel of its own, which a refusal may close.
func (e *end) onNewChannel(request func(*amqp.Channel) error) error {
	ch, err := e.Channel()
	if err == nil {
		err = request(ch)
		_ = ch.Close()
	}
	return err
}

// ensure declares only what is missing. So what exists may have any settings, and needs no permission to configure it.
func (e *end) ensure(find, declare func(*amqp.Channel) error) error {
	err := e.onNewChannel(find)
	if isNotFound(err) && declare != nil {
		err = e.onNewChannel(declare)
	}
	return e.wrap(err)
}

func isNotFound(err error) bool {
	refusal, is := errors.AsType[*amqp.Error](err)
	return is && refusal.Code == amqp.NotFound
}

// queueShape is how a queue is declared if it is missing.
type queueShape struct {
	transient, autoDelete bool
	arguments             amqp.Table
	// declared is set if it must exist already.
	declared bool
}

// ensureQueue returns how many messages are ready in it.
func (e *end) ensureQueue(queue string, shape queueShape) (int, error) {
	var found amqp.Queue
	declare := func(ch *amqp.Channel) (err error) {
		found, err = ch.QueueDeclare(queue, !shape.transient, shape.autoDelete, false, false, shape.arguments)
		return err
	}
	if shape.declared {
		declare = nil
	}
	err := e.ensure(func(ch *amqp.Channel) (err error) {
		found, err = ch.QueueDeclarePassive(queue, false, false, false, false, nil)
		return err
	}, declare)
	return found.Messages, err
}

// exchangeShape is how an exchange is declared if it is missing.
type exchangeShape struct {
	kind                          string
	durable, autoDelete, internal bool
	arguments                     amqp.Table
}

func (s exchangeShape) declare(ch *amqp.Channel, exchange string) error {
	return ch.ExchangeDeclare(exchange, s.kind, s.durable, s.autoDelete, s.internal, false, s.arguments)
}

func (e *end) ensureExchange(exchange string, shape exchangeShape) error {
	return e.ensure(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive(exchange, shape.kind, false, false, false, false, nil)
	}, func(ch *amqp.Channel) error { return shape.declare(ch, exchange) })
}

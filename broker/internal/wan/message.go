package wan

import (
	amqp "github.com/rabbitmq/amqp091-go"
)

// message is a delivery on its way to the destination.
type message struct {
	amqp.Publishing
	exchange, key string

	tag          uint64 // at the source
	confirmation *amqp.DeferredConfirmation
	returned     bool
}

func messageOf(d *amqp.Delivery) *message {
	return &message{exchange: d.Exchange, key: d.RoutingKey, tag: d.DeliveryTag, Publishing: amqp.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
		Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}}
}

// sendToQueue sets CC aside, since its keys would be taken for the names of more queues.
func (m *message) sendToQueue(queue string) {
	m.exchange, m.key = "", queue
	if copies, has := m.Headers["CC"]; has {
		m.Headers["x-original-cc"] = copies
		delete(m.Headers, "CC")
	}
}

func (m *message) setHeader(name string, value any) {
	if m.Headers == nil {
		m.Headers = amqp.Table{}
	}
	m.Headers[name] = value
}

// prepend adds an entry to a header that lists where the message has been, the latest first.
func (m *message) prepend(header string, entry amqp.Table) {
	earlier, _ := m.Headers[header].([]any)
	m.setHeader(header, append([]any{entry}, earlier...))
}

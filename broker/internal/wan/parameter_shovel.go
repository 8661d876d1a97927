package wan

import (
	"cmp"
	"encoding/json"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// shovel is the value of a shovel parameter.
type shovel struct {
	commonSettings
	from, to addresses

	sourceQueue, sourceExchange, sourceKey name
	sourceArguments, consumerArguments     arguments
	sourceDeclared                         bool
	deleteAfter                            deleteAfter

	queue name
	// exchange and key are nil where the message's own is kept.
	exchange, key            *name
	queueArguments           arguments
	declared, dropUnroutable bool
	properties               properties
	addsOrigin, addsTime     bool
}

func parseShovel(value string) (*shovel, error) {
	fields, err := objectIn([]byte(value))
	if err != nil {
		return nil, err
	}
	if string(fields["src-protocol"]) == `"amqp10"` || string(fields["dest-protocol"]) == `"amqp10"` {
		return nil, unsupported("Warren's shovels do not speak AMQP 1.0; have a RabbitMQ run this one")
	}
	s, protocol := &shovel{}, oneOf(new(string), "amqp091", "local")
	err = s.addKeys(keys{
		"src-uri": &s.from, "src-protocol": protocol, "src-queue": &s.sourceQueue, "src-exchange": &s.sourceExchange, "src-exchange-key": &s.sourceKey,
		"src-queue-args": &s.sourceArguments, "src-consumer-args": &s.consumerArguments, "src-predeclared": &s.sourceDeclared,
		"src-prefetch-count": &s.prefetch, "src-delete-after": &s.deleteAfter,
		"dest-uri": &s.to, "dest-protocol": protocol, "dest-queue": &s.queue, "dest-exchange": &s.exchange, "dest-exchange-key": &s.key,
		"dest-queue-args": &s.queueArguments, "dest-predeclared": &s.declared, "dest-drop-unroutable": &s.dropUnroutable,
		"dest-publish-properties": &s.properties, "dest-add-forward-headers": &s.addsOrigin, "dest-add-timestamp-header": &s.addsTime,
		// These are the names from before RabbitMQ 3.7.
		"delete-after": &s.deleteAfter, "publish-properties": &s.properties, "add-forward-headers": &s.addsOrigin, "add-timestamp-header": &s.addsTime,
	}).read(fields)
	s.from, s.to = s.from.within("/"), s.to.within("/")
	return s, cmp.Or(err, s.check(), s.checkEnds())
}

func (s *shovel) checkEnds() error {
	switch {
	case len(s.from) == 0 || len(s.to) == 0:
		return errors.New("a shovel needs src-uri and dest-uri")
	case (s.sourceQueue == "") == (s.sourceExchange == ""):
		return errors.New("a shovel needs either src-queue or src-exchange")
	case s.queue != "" && s.exchange != nil:
		return errors.New("dest-queue and dest-exchange exclude each other: keep one")
	case s.queue != "" && s.dropUnroutable:
		return errors.New("dest-drop-unroutable is for an exchange, and not for dest-queue")
	case s.queue != "" && s.queue == s.sourceQueue && s.from.overlap(s.to):
		return errors.New("the source and the destination are the same queue")
	}
	return nil
}

// deleteAfter is how much a shovel moves before it removes itself. The zero value is never.
type deleteAfter struct {
	limited, queueLength bool
	messages             uint32
}

func (d *deleteAfter) UnmarshalJSON(text []byte) error {
	switch *d = (deleteAfter{}); {
	case string(text) == `"never"`:
	case string(text) == `"queue-length"`:
		d.limited, d.queueLength = true, true
	case json.Unmarshal(text, &d.messages) == nil:
		d.limited = true
	default:
		return errors.New(`use "never", "queue-length" or a number of messages`)
	}
	return nil
}

// properties replace those of each message, where they are not nil.
type properties struct {
	contentType, contentEncoding, correlationID, replyTo *name
	expiration, messageID, kind, userID, appID           *name
	deliveryMode, priority                               *uint8
	timestamp                                            *uint32
}

func (p *properties) UnmarshalJSON(text []byte) error {
	if string(text) == "[]" {
		return nil
	}
	fields, err := objectIn(text)
	if err != nil {
		return err
	} else if fields["cluster_id"] != nil {
		return unsupported("a link does not carry cluster_id; leave it out")
	}
	return keys{
		"content_type": &p.contentType, "content_encoding": &p.contentEncoding, "correlation_id": &p.correlationID, "reply_to": &p.replyTo,
		"expiration": &p.expiration, "message_id": &p.messageID, "type": &p.kind, "user_id": &p.userID, "app_id": &p.appID,
		"delivery_mode": &p.deliveryMode, "priority": &p.priority, "timestamp": &p.timestamp,
	}.read(fields)
}

func (p *properties) applyTo(m *amqp.Publishing) {
	p.contentType.replace(&m.ContentType)
	p.contentEncoding.replace(&m.ContentEncoding)
	p.correlationID.replace(&m.CorrelationId)
	p.replyTo.replace(&m.ReplyTo)
	p.expiration.replace(&m.Expiration)
	p.messageID.replace(&m.MessageId)
	p.kind.replace(&m.Type)
	p.userID.replace(&m.UserId)
	p.appID.replace(&m.AppId)
	m.DeliveryMode, m.Priority = *cmp.Or(p.deliveryMode, &m.DeliveryMode), *cmp.Or(p.priority, &m.Priority)
	if p.timestamp != nil {
		m.Timestamp = time.Unix(int64(*p.timestamp), 0)
	}
}

func (n *name) replace(text *string) {
	if n != nil {
		*text = string(*n)
	}
}

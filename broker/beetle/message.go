package beetle

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/google/uuid"
	amqp "github.com/rabbitmq/amqp091-go"
)

// Message is what is published, and what a handler is given.
type Message struct {
	// Exchange is a durable topic exchange, which is declared if need be. Key defaults to its name.
	Exchange, Key string
	Body          []byte
	// Redundant sends the message to two servers.
	Redundant bool

	// ID defaults to a random UUID. Subscribers take messages with one ID for copies of one message.
	ID string
	// Expires is when subscribers begin to drop the message. It defaults to a day from now.
	Expires time.Time
	// Headers are the application's own.
	Headers     amqp.Table
	ContentType string
	Priority    uint8
	// ReplyTo names a queue that is told whether the handler succeeded, with ID as the correlation_id.
	ReplyTo string
}

// Beetle's headers, whose values are decimal strings.
const (
	headerVersion = "format_version"
	headerFlags   = "flags"
	headerExpires = "expires_at"

	formatVersion = "1"
	flagRedundant = 1
	defaultTTL    = 24 * time.Hour
)

// headerCopy, which the gem ignores, says that a redundant message does not have the usual two copies.
const (
	headerCopy = "x-beetle-copy"
	// copySole has no other, so the store need not wait for one.
	copySole = "sole"
	// copySpare stands in for one that may have arrived all the same, so it does not count as one of the two.
	copySpare = "spare"
)

var ownHeaders = []string{headerVersion, headerFlags, headerExpires, headerCopy}

// envelope is a message as it is sent. It shares no memory with the caller, since a slow copy outlives Publish.
type envelope struct {
	exchange, key string
	redundant     bool
	amqp.Publishing
}

// as returns the envelope for an unusual copy.
func (e envelope) as(kind string) envelope {
	if e.redundant {
		e.Headers = maps.Clone(e.Headers)
		e.Headers[headerCopy] = kind
	}
	return e
}

func (m Message) check(now time.Time) error {
	if m.Exchange == "" {
		return errors.New("the message has no Exchange: name one")
	}
	if !m.Expires.IsZero() && expired(m.Expires, now) {
		return fmt.Errorf("%w already, at %s: set a later Expires, or none", ErrExpired, m.Expires.Format(time.RFC3339))
	}
	for _, name := range ownHeaders {
		if _, given := m.Headers[name]; given {
			return fmt.Errorf("the header %q is Beetle's own: use another name", name)
		}
	}
	return cmp.Or(checkName("Exchange", m.Exchange), checkName("Key", m.Key), checkName("ID", m.ID),
		checkName("ContentType", m.ContentType), checkName("ReplyTo", m.ReplyTo), checkTable("Headers", m.Headers))
}

func expired(expires, now time.Time) bool { return expires.Unix() < now.Unix() }

func (m Message) encode(now time.Time) envelope {
	if m.ID == "" {
		m.ID = uuid.NewString()
	}
	if m.Expires.IsZero() {
		m.Expires = now.Add(defaultTTL)
	}
	flags := 0
	if m.Redundant {
		flags |= flagRedundant
	}
	headers := amqp.Table{headerVersion: formatVersion, headerFlags: strconv.Itoa(flags), headerExpires: strconv.FormatInt(m.Expires.Unix(), 10)}
	for name, value := range m.Headers {
		headers[name] = cloneField(value)
	}
	return envelope{m.Exchange, cmp.Or(m.Key, m.Exchange), m.Redundant, amqp.Publishing{
		MessageId: m.ID, Timestamp: now, DeliveryMode: amqp.Persistent, Headers: headers,
		ContentType: m.ContentType, Priority: m.Priority, ReplyTo: m.ReplyTo, Body: bytes.Clone(m.Body),
	}}
}

func cloneField(field any) any {
	switch field := field.(type) {
	case []byte:
		return bytes.Clone(field)
	case []any:
		array := make([]any, len(field))
		for i, value := range field {
			array[i] = cloneField(value)
		}
		return array
	case amqp.Table:
		table := make(amqp.Table, len(field))
		for name, value := range field {
			table[name] = cloneField(value)
		}
		return table
	}
	return field
}

// clone keeps what one run of a handler does to a message from the next.
func (m Message) clone() Message {
	m.Body, m.Headers = bytes.Clone(m.Body), cloneField(m.Headers).(amqp.Table)
	return m
}

// decode returns as much of the message as it can, even with an error.
func decode(d amqp.Delivery) (Message, error) {
	flags, badFlags := headerNumber(d.Headers, headerFlags)
	expires, badExpires := headerNumber(d.Headers, headerExpires)
	m := Message{
		Exchange: d.Exchange, Key: d.RoutingKey, Body: d.Body, Redundant: flags&flagRedundant != 0,
		ID: d.MessageId, Expires: time.Unix(expires, 0), Headers: maps.Clone(d.Headers),
		ContentType: d.ContentType, Priority: d.Priority, ReplyTo: d.ReplyTo,
	}
	for _, name := range ownHeaders {
		delete(m.Headers, name)
	}
	// The gem delays a message by dead-lettering it, which changes its route.
	if deaths, _ := d.Headers["x-death"].([]any); len(deaths) > 0 {
		first, _ := deaths[len(deaths)-1].(amqp.Table)
		if keys, _ := first["routing-keys"].([]any); len(keys) > 0 {
			m.Exchange, _ = first["exchange"].(string)
			m.Key, _ = keys[0].(string)
		}
	}
	return m, cmp.Or(badFlags, badExpires)
}

// headerNumber reads a missing header as 0.
func headerNumber(headers amqp.Table, name string) (int64, error) {
	value := headers[name]
	if value == nil {
		return 0, nil
	}
	if text, isBytes := value.([]byte); isBytes {
		value = string(text)
	}
	number, err := strconv.ParseInt(fmt.Sprint(value), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: its header %s is not a decimal number", ErrMalformed, name)
	}
	return number, nil
}

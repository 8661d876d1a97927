package wan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/wire"
)

const (
	maxNameBytes    = 255
	defaultPrefetch = 1000
	// maxPrefetch bounds the messages that a link has in flight, whatever it asks for.
	maxPrefetch = 10_000
)

// UnsupportedError is for a link that RabbitMQ could run, and Warren cannot.
type UnsupportedError struct{ error }

func unsupported(why string) error { return UnsupportedError{errors.New(why)} }

// keys says where each key of an object goes. One that has nil is accepted, and does nothing.
type keys map[string]any

type object = map[string]json.RawMessage

func objectIn(value []byte) (fields object, _ error) {
	if json.Unmarshal(value, &fields) != nil || fields == nil {
		return nil, errors.New("the value must be a JSON object")
	}
	return fields, nil
}

func (k keys) read(fields object) error {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		into, known := k[key]
		if !known {
			return unknownKey(key)
		} else if into == nil || string(fields[key]) == "null" {
			continue
		}
		err := json.Unmarshal(fields[key], into)
		if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is {
			return fmt.Errorf("%s must be %s", key, describe(mismatch.Type))
		} else if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

// unknownKey does not repeat what may be a misplaced URI.
func unknownKey(key string) error {
	if strings.ContainsAny(key, ":@") {
		key = "…"
	}
	return fmt.Errorf("there is no key %.60q; docs/wan.md lists them", key)
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return fmt.Sprintf("a whole number from 0 to %d", uint64(1)<<t.Bits()-1)
	case reflect.Float64:
		return "a number"
	}
	return "an object"
}

// name is a string that AMQP can carry.
type name string

func (n *name) UnmarshalJSON(text []byte) error {
	err := json.Unmarshal(text, (*string)(n))
	if err == nil && len(*n) > maxNameBytes {
		return fmt.Errorf("it is longer than %d bytes", maxNameBytes)
	}
	return err
}

// choice reads one of a few words.
type choice struct {
	into  *string
	words []string
}

func oneOf(into *string, words ...string) *choice { return &choice{into, words} }

func (c *choice) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, c.into) != nil || !slices.Contains(c.words, *c.into) {
		return fmt.Errorf("use one of %s", strings.Join(c.words, ", "))
	}
	return nil
}

// arguments are those of a queue or a consumer. RabbitMQ writes an empty object as [].
type arguments amqp.Table

func (a *arguments) UnmarshalJSON(text []byte) error {
	if string(text) == "[]" {
		return nil
	}
	var plain map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&plain); err != nil {
		return err
	}
	fields, err := policy.Encode(plain)
	if err != nil {
		return err
	}
	table, err := wire.DecodeTable([]byte(fields))
	*a = arguments(clientTable(table))
	return err
}

// clientTable returns a copy in the types of the client library.
func clientTable(table wire.Table) amqp.Table {
	converted := make(amqp.Table, len(table))
	for key, value := range table {
		converted[key] = clientValue(value)
	}
	return converted
}

func clientValue(value any) any {
	switch v := value.(type) {
	case wire.Table:
		return clientTable(v)
	case []any:
		converted := make([]any, len(v))
		for i := range v {
			converted[i] = clientValue(v[i])
		}
		return converted
	case wire.Timestamp:
		return time.Unix(int64(v), 0)
	case wire.Decimal:
		return amqp.Decimal{Scale: v.Scale, Value: int32(v.Value)}
	}
	return value
}

// The ack modes say when a message is acknowledged at its source.
const (
	onConfirm = "on-confirm"
	onPublish = "on-publish"
	noAck     = "no-ack"
)

// commonSettings are those that every kind of link has.
type commonSettings struct {
	ackMode      string
	prefetch     uint16
	delaySeconds float64
	paused       bool
}

func (c *commonSettings) addKeys(k keys) keys {
	k["ack-mode"], k["prefetch-count"] = oneOf(&c.ackMode, onConfirm, onPublish, noAck), &c.prefetch
	k["reconnect-delay"], k["paused"] = &c.delaySeconds, &c.paused
	return k
}

func (c *commonSettings) check() error {
	if c.delaySeconds < 0 || c.delaySeconds > time.Hour.Seconds() {
		return errors.New("reconnect-delay must be from 0 to 3600 seconds")
	}
	return nil
}

func (c *commonSettings) window() int {
	return min(cmp.Or(int(c.prefetch), defaultPrefetch), maxPrefetch)
}

func (c *commonSettings) reconnectDelay() time.Duration {
	const least = 10 * time.Millisecond
	return max(time.Duration(cmp.Or(c.delaySeconds, 1)*float64(time.Second)), least)
}

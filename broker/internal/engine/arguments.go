package engine

import (
	"fmt"
	"reflect"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// These mean something to RabbitMQ that Warren does not do. To ignore one would
// break the application quietly, so they are refused. Arguments that mean
// nothing to RabbitMQ are kept and ignored, as it does.
var (
	refusedQueueArguments = []string{
		"x-message-ttl", "x-expires", "x-max-length", "x-max-length-bytes", "x-overflow",
		"x-dead-letter-exchange", "x-dead-letter-routing-key", "x-dead-letter-strategy",
		"x-max-priority", "x-single-active-consumer", "x-delivery-limit", "x-consumer-timeout",
		"x-max-age", "x-stream-max-segment-size-bytes", "x-stream-filter-size-bytes",
	}
	refusedExchangeArguments = []string{"alternate-exchange"}
	refusedConsumerArguments = []string{"x-priority", "x-stream-offset", "x-stream-filter", "x-consumer-timeout"}
)

// comparedQueueArguments must be the same in every declaration of a queue.
var comparedQueueArguments = []string{"x-queue-type", "x-queue-mode"}

func refuse(arguments wire.Table, refused []string, kind string) *wire.Exception {
	for _, name := range refused {
		if _, given := arguments[name]; given {
			return notBuilt(fmt.Sprintf("the %s argument '%s'", kind, name))
		}
	}
	return nil
}

func checkQueueArguments(m *wire.QueueDeclare, what string) *wire.Exception {
	if mode, given := m.Arguments["x-queue-mode"]; given && mode != "default" && mode != "lazy" {
		return wire.Errorf(wire.PreconditionFailed, "invalid arg 'x-queue-mode' for %s: invalid_queue_mode", what)
	}
	invalid := func(property string) *wire.Exception {
		return wire.Errorf(wire.PreconditionFailed, "invalid property '%s' for %s", property, what)
	}
	switch queueType := m.Arguments["x-queue-type"]; {
	case queueType == nil, queueType == "classic":
	case queueType == "stream":
		return notBuilt("streams")
	case queueType != "quorum":
		return wire.Errorf(wire.PreconditionFailed, "invalid arg 'x-queue-type' for %s: unsupported queue type '%v'", what, queueType)
	case m.AutoDelete:
		return invalid("auto-delete")
	case m.Exclusive:
		return invalid("exclusive-owner")
	case !m.Durable:
		return invalid("non-durable")
	}
	return refuse(m.Arguments, refusedQueueArguments, "queue")
}

func encodeArguments(arguments wire.Table) (store.Arguments, *wire.Exception) {
	fields, err := wire.EncodeTable(arguments)
	if err != nil {
		return "", wire.Errorf(wire.InternalError, "encode arguments: %v", err)
	}
	return store.Arguments(fields), nil
}

// equivalence compares a declaration with what exists, and keeps the first difference.
type equivalence struct {
	of  fmt.Stringer
	err *wire.Exception
}

func (c *equivalence) differ(name, received, current string) {
	if c.err == nil {
		c.err = wire.Errorf(wire.PreconditionFailed, "inequivalent arg '%s' for %v: received %s but current is %s", name, c.of, received, current)
	}
}

func compare[T comparable](c *equivalence, name string, received, current T) {
	if received != current {
		c.differ(name, fmt.Sprintf("'%v'", received), fmt.Sprintf("'%v'", current))
	}
}

func (c *equivalence) compareArguments(names []string, received wire.Table, stored store.Arguments) {
	current, err := wire.DecodeTable([]byte(stored))
	if err != nil {
		c.err = wire.Errorf(wire.InternalError, "decode the arguments of %v: %v", c.of, err)
	}
	for _, name := range names {
		switch got, have := received[name], current[name]; {
		case reflect.DeepEqual(orDefault(name, got), orDefault(name, have)):
		case got == nil:
			c.differ(name, "none", fmt.Sprintf("the value '%v' of type 'longstr'", have))
		case have == nil:
			c.differ(name, fmt.Sprintf("the value '%v' of type 'longstr'", got), "none")
		default:
			c.differ(name, fmt.Sprintf("'%v'", got), fmt.Sprintf("'%v'", have))
		}
	}
}

func orDefault(name string, value any) any {
	if name == "x-queue-type" && value == nil {
		return "classic"
	}
	return value
}

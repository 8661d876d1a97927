// Package settings says what the arguments of queues, exchanges and consumers
// mean: which are valid, when two declarations are the same, and what they add
// up to with a policy. Its errors have RabbitMQ's codes and texts. Arguments
// that mean nothing to RabbitMQ are ignored, as it ignores them.
package settings

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// The types of queue.
const (
	classic = "classic"
	quorum  = "quorum"
	stream  = "stream"
)

// A check returns what is wrong with a value, or "".
type check func(value any) string

type argument struct {
	name  string
	only  string // the one type of queue that takes it, if not all do
	check check
}

// queueArguments must also be the same in every declaration of a queue.
var queueArguments = []argument{
	{"x-expires", "", integer(1, maxMilliseconds, "value_too_large")},
	{"x-message-ttl", "", integer(0, maxMilliseconds, "value_too_large")},
	{"x-dead-letter-exchange", "", name},
	{"x-dead-letter-routing-key", "", name},
	{"x-dead-letter-strategy", quorum, oneOf("invalid_dlx_strategy", "at-most-once", atLeastOnce)},
	{"x-max-length", "", count},
	{"x-max-length-bytes", "", count},
	{"x-max-in-memory-length", quorum, count},
	{"x-max-in-memory-bytes", quorum, count},
	{"x-max-priority", classic, integer(0, math.MaxUint8, "max_value_exceeded")},
	{"x-overflow", "", oneOf("invalid_overflow", DropHead, RejectPublish, RejectPublishDLX)},
	{"x-queue-mode", classic, oneOf(`"unsupported queue mode 'VALUE'"`, "default", "lazy")},
	{"x-queue-version", classic, queueVersion},
	{"x-single-active-consumer", "", is[bool]},
	{"x-queue-type", "", oneOf(`"unsupported queue type 'VALUE'"`, classic, quorum)},
	{"x-delivery-limit", quorum, anyInteger},
	{"x-quorum-initial-group-size", quorum, integer(1, math.MaxInt64, "")},
	{"x-queue-master-locator", classic, is[string]},
	{"x-queue-leader-locator", "", oneOf("invalid_queue_locator_arg", "client-local", "balanced", "random", "least-leaders")},
	{"x-message-deduplication", "", is[bool]},
	{"x-deduplication-key", "", oneOf(`"expected 'header' or 'message_id', got 'VALUE'"`, byHeader, byMessageID)},
	{"x-cache-ttl", "", integer(1, maxMilliseconds, "value_too_large")},
	{"x-cache-size", "", integer(1, maxCacheSize, "value_too_large")},
	{"x-max-age", stream, nil},
	{"x-stream-max-segment-size-bytes", stream, nil},
	{"x-initial-cluster-size", stream, nil},
}

var consumerArguments = []argument{
	{"x-priority", "", anyInteger},
	{"x-cancel-on-ha-failover", "", is[bool]},
	{"x-stream-offset", stream, nil},
}

func is[T any](value any) string {
	if _, ok := value.(T); !ok {
		return fmt.Sprintf("{unacceptable_type,%s}", wire.TypeName(value))
	}
	return ""
}

// name checks for a string that fits where the protocol has an exchange or a routing key.
func name(value any) string {
	if text, _ := value.(string); len(text) > math.MaxUint8 {
		return `"longer than 255 bytes"`
	}
	return is[string](value)
}

// oneOf puts a string that is not allowed in the place of VALUE in the complaint.
func oneOf(complaint string, allowed ...string) check {
	return func(value any) string {
		if text, ok := value.(string); ok && !slices.Contains(allowed, text) {
			return strings.Replace(complaint, "VALUE", text, 1)
		}
		return is[string](value)
	}
}

var (
	anyInteger = integer(math.MinInt64, math.MaxInt64, "")
	count      = integer(0, math.MaxInt64, "")
)

func integer(least, most int64, tooLarge string) check {
	return func(value any) string {
		switch n, ok := value.(int64); {
		case !ok:
			return fmt.Sprintf(`"expected integer, got %s"`, wire.TypeName(value))
		case n < least && n == 0:
			return "{value_zero,0}"
		case n < least:
			return fmt.Sprintf("{value_negative,%d}", n)
		case n > most:
			return fmt.Sprintf("{%s,%d}", tooLarge, n)
		}
		return ""
	}
}

func queueVersion(value any) string {
	if n, ok := value.(int64); ok && (n == 0 || n > 2) {
		return fmt.Sprintf(`"unsupported queue version '%d'"`, n)
	}
	return count(value)
}

func queueType(arguments wire.Table) string {
	if arguments["x-queue-type"] == quorum {
		return quorum
	}
	return classic
}

func refuse(format string, args ...any) *wire.Exception {
	return wire.Errorf(wire.PreconditionFailed, format, args...)
}

func checkAll(known []argument, given wire.Table, queueType, what string) *wire.Exception {
	for _, a := range known {
		value, present := given[a.name]
		if !present {
			continue
		}
		if a.only != "" && a.only != queueType {
			return refuse("invalid arg '%s' for %s of queue type rabbit_%s_queue", a.name, what, queueType)
		}
		if problem := a.check(value); problem != "" {
			return refuse("invalid arg '%s' for %s: %s", a.name, what, problem)
		}
	}
	return nil
}

func checkExchangeName(arguments wire.Table, key, what string) *wire.Exception {
	if value, given := arguments[key]; given && is[string](value) != "" {
		return refuse("invalid type '%s' for arg '%s' in %s", wire.TypeName(value), key, what)
	}
	return nil
}

// CheckQueue checks the declaration of a new queue. Errors call it what.
func CheckQueue(m *wire.QueueDeclare, what string) *wire.Exception {
	kind := queueType(m.Arguments)
	if m.Arguments["x-queue-type"] == stream {
		return wire.Errorf(wire.NotImplemented, "Warren does not support streams: declare %s as a classic or a quorum queue", what)
	}
	if err := checkExchangeName(m.Arguments, "x-dead-letter-exchange", what); err != nil {
		return err
	}
	if err := checkAll(queueArguments, m.Arguments, kind, what); err != nil {
		return err
	}
	switch {
	case m.Arguments["x-dead-letter-routing-key"] != nil && m.Arguments["x-dead-letter-exchange"] == nil:
		return refuse("invalid arg 'x-dead-letter-routing-key' for %s: routing_key_but_no_dlx_defined", what)
	case kind != quorum:
	case m.Queue == "":
		return refuse("Cannot declare a server-named queue for type rabbit_quorum_queue")
	case m.AutoDelete:
		return refuse("invalid property 'auto-delete' for %s", what)
	case m.Exclusive:
		return refuse("invalid property 'exclusive-owner' for %s", what)
	case !m.Durable:
		return refuse("invalid property 'non-durable' for %s", what)
	}
	return nil
}

// CheckExchange checks the arguments of a new exchange.
func CheckExchange(arguments wire.Table, what string) *wire.Exception {
	return checkExchangeName(arguments, alternateExchange, what)
}

package settings

import (
	"cmp"
	"math"
	"time"

	"github.com/warrenmq/warren/broker/internal/wire"
)

const (
	// Unlimited is a limit that is not set.
	Unlimited = math.MaxInt64
	// Forever is a time-out that is not set.
	Forever time.Duration = math.MaxInt64

	maxMilliseconds   = 10 * 365 * 24 * 60 * 60 * 1000
	alternateExchange = "alternate-exchange"
	atLeastOnce       = "at-least-once"
)

// What a full queue does with one more message.
const (
	DropHead         = "drop-head"
	RejectPublish    = "reject-publish"
	RejectPublishDLX = "reject-publish-dlx"
)

// Queue is how a queue behaves.
type Queue struct {
	Quorum       bool
	SingleActive bool
	MaxPriority  uint8
	Overflow     string

	MaxLength, MaxBytes int64
	DeliveryLimit       int64

	MessageTTL, Expires, ConsumerTimeout time.Duration

	DeadLetter    *DeadLetter    // nil if dead messages are dropped
	Deduplication *Deduplication // nil if it is off
}

// DeadLetter says where a queue's dead messages go.
type DeadLetter struct {
	Exchange string
	Key      *string // nil if they keep their own keys
	// AtLeastOnce keeps a message for as long as it cannot be passed on.
	AtLeastOnce bool
}

// Limited reports whether the queue has a limit on its length.
func (q *Queue) Limited() bool { return q.MaxLength != Unlimited || q.MaxBytes != Unlimited }

// Exceeded reports whether so many ready messages, of so many bytes in all, are too many.
func (q *Queue) Exceeded(messages int, bytes int64) bool {
	return int64(messages) > q.MaxLength || bytes > q.MaxBytes
}

// sources are where a setting may come from. An argument is named like the policy's key, after "x-".
type sources struct{ arguments, policy wire.Table }

func (s sources) smaller(key string) int64 {
	least := int64(Unlimited)
	for _, value := range []any{s.arguments["x-"+key], s.policy[key]} {
		if n, ok := value.(int64); ok && n >= 0 {
			least = min(least, n)
		}
	}
	return least
}

func (s sources) shorter(key string) time.Duration {
	if ms := s.smaller(key); ms <= maxMilliseconds {
		return time.Duration(ms) * time.Millisecond
	}
	return Forever
}

func (s sources) text(key string) *string { return firstText(s.arguments["x-"+key], s.policy[key]) }

func firstText(values ...any) *string {
	for _, value := range values {
		if text, ok := value.(string); ok {
			return &text
		}
	}
	return nil
}

// ForQueue merges a queue's checked arguments with the definition of its policy.
func ForQueue(arguments, policy wire.Table) Queue {
	from := sources{arguments, policy}
	maxPriority, _ := arguments["x-max-priority"].(int64)
	q := Queue{
		Quorum:          queueType(arguments) == quorum,
		SingleActive:    arguments["x-single-active-consumer"] == true,
		MaxPriority:     uint8(maxPriority),
		Overflow:        *firstText(arguments["x-overflow"], policy["overflow"], DropHead),
		MaxLength:       from.smaller("max-length"),
		MaxBytes:        from.smaller("max-length-bytes"),
		DeliveryLimit:   Unlimited,
		MessageTTL:      from.shorter("message-ttl"),
		Expires:         from.shorter("expires"),
		ConsumerTimeout: from.shorter("consumer-timeout"),
		Deduplication:   from.deduplication(),
	}
	if q.Quorum {
		q.DeliveryLimit = from.smaller("delivery-limit")
		if q.Overflow = *firstText(policy["overflow"], q.Overflow); q.Overflow == RejectPublishDLX {
			q.Overflow = DropHead // as in RabbitMQ, whose quorum queues lack that mode
		}
	}
	if exchange := from.text("dead-letter-exchange"); exchange != nil {
		strategy := *cmp.Or(from.text("dead-letter-strategy"), new(""))
		q.DeadLetter = &DeadLetter{
			Exchange:    *exchange,
			Key:         from.text("dead-letter-routing-key"),
			AtLeastOnce: q.Quorum && strategy == atLeastOnce && q.Overflow == RejectPublish,
		}
	}
	return q
}

// Alternate returns the name of an exchange's alternate exchange, or "".
func Alternate(arguments, policy wire.Table) string {
	return *firstText(arguments[alternateExchange], policy[alternateExchange], "")
}

// Consumer is how a consumer behaves.
type Consumer struct {
	Priority int64
	Timeout  time.Duration
}

// ForConsumer checks and reads the arguments of a consumer of q, which errors call what.
func ForConsumer(arguments wire.Table, q *Queue, what string) (Consumer, *wire.Exception) {
	kind := classic
	if q.Quorum {
		kind = quorum
	}
	priority, _ := arguments["x-priority"].(int64)
	return Consumer{priority, sources{arguments: arguments}.shorter("consumer-timeout")}, checkAll(consumerArguments, arguments, kind, what)
}

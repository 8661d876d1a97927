// Package death keeps the history that a dead-lettered message carries in its
// headers. Every header that is not its own keeps its bytes.
package death

import (
	"time"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// Reason is why a message left its queue.
type Reason string

// The reasons.
const (
	Rejected      Reason = "rejected"
	Expired       Reason = "expired"
	MaxLength     Reason = "maxlen"
	DeliveryLimit Reason = "delivery_limit"
)

const historyHeader = "x-death"

// Death is one departure of a message from a queue.
type Death struct {
	Queue  string
	Reason Reason
	Time   time.Time
	// Exchange and RoutingKey are what the message came to the queue by.
	Exchange, RoutingKey string
}

// Record adds d to a message's headers and takes away its expiration, which
// would otherwise end it again in the next queue. It changes no bytes in place.
func Record(p *wire.Properties, d Death) {
	var latest, others []byte
	for entry := range wire.Elements(history(p.Headers)) {
		fields, _ := entry.Table()
		if latest == nil && says(fields, "queue", d.Queue) && says(fields, "reason", string(d.Reason)) {
			latest = countAgain(fields)
		} else {
			others = append(others, entry.Encoded...)
		}
	}
	if latest == nil {
		latest = describe(p, d)
	}
	headers := wire.With(p.Headers, wire.ArrayField(historyHeader, append(wire.TableField("", latest).Encoded, others...)))
	if _, again := wire.Lookup(headers, "x-first-death-reason"); !again {
		headers = summarize(headers, "x-first-death-", d)
	}
	p.Headers, p.Expiration = summarize(headers, "x-last-death-", d), nil
}

// Trail returns the queues that a message with these headers has died in since
// a consumer last rejected it. To come round to one of them would be a cycle.
func Trail(headers []byte) map[string]bool {
	trail := map[string]bool{}
	for entry := range wire.Elements(history(headers)) {
		fields, _ := entry.Table()
		if says(fields, "reason", string(Rejected)) {
			break
		}
		queue, _ := wire.Lookup(fields, "queue")
		if name, ok := queue.Text(); ok {
			trail[string(name)] = true
		}
	}
	return trail
}

// history returns the entries of x-death, newest first.
func history(headers []byte) []byte {
	header, _ := wire.Lookup(headers, historyHeader)
	entries, _ := header.Array()
	return entries
}

func says(fields []byte, name, want string) bool {
	f, _ := wire.Lookup(fields, name)
	text, ok := f.Text()
	return ok && string(text) == want
}

func countAgain(fields []byte) []byte {
	f, _ := wire.Lookup(fields, "count")
	count, ok := f.Value().(int64)
	if !ok {
		count = 1
	}
	return wire.With(fields, wire.NewField("count", count+1))
}

func describe(p *wire.Properties, d Death) (fields []byte) {
	keys := []any{d.RoutingKey}
	cc, _ := wire.Lookup(p.Headers, "CC")
	copies, _ := cc.Array()
	for element := range wire.Elements(copies) {
		if key, ok := element.Text(); ok {
			keys = append(keys, string(key))
		}
	}
	add := func(name string, value any) { fields = wire.NewField(name, value).Append(fields) }
	add("count", int64(1))
	add("reason", string(d.Reason))
	add("queue", d.Queue)
	add("time", wire.Timestamp(d.Time.Unix()))
	add("exchange", d.Exchange)
	add("routing-keys", keys)
	if p.Expiration != nil {
		add("original-expiration", string(p.Expiration))
	}
	return fields
}

func summarize(headers []byte, prefix string, d Death) []byte {
	headers = wire.With(headers, wire.NewField(prefix+"exchange", d.Exchange))
	headers = wire.With(headers, wire.NewField(prefix+"queue", d.Queue))
	return wire.With(headers, wire.NewField(prefix+"reason", string(d.Reason)))
}

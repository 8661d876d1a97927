package broker_test

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// parcel is all that clients have learnt of one message.
type parcel struct {
	stream    string // its publisher and priority
	place     int    // in the order of publishing
	bodyBytes int
	batch     []*parcel // its transaction, if it was in one

	confirmed, acked bool
	gone             bool // its ack is known to be committed
	deliveredBy      map[string]bool
}

func (p *parcel) body() []byte {
	word := fmt.Appendf(nil, "%d,", p.place)
	return bytes.Repeat(word, p.bodyBytes/len(word))
}

// ledger holds the broker to its promises, whichever node is making them.
type ledger struct {
	t       testing.TB
	mu      sync.Mutex
	parcels []*parcel
	latest  map[[2]string]int // the place of the last first delivery, by queue and stream
}

func (l *ledger) add(stream string, bodyBytes int) *parcel {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := &parcel{stream: stream, place: len(l.parcels), bodyBytes: bodyBytes, deliveredBy: map[string]bool{}}
	l.parcels = append(l.parcels, p)
	return p
}

func (l *ledger) note(parcels []*parcel, change func(*parcel)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range parcels {
		change(p)
	}
}

func (l *ledger) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.parcels)
}

func (l *ledger) delivered(queue string, d amqp.Delivery) *parcel {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.parcels[must(strconv.Atoi(d.MessageId))]
	line := [2]string{queue, p.stream}
	fault := ""
	switch {
	case !bytes.Equal(d.Body, p.body()):
		fault = "with another body"
	case p.gone:
		fault = "after its ack was committed"
	case p.deliveredBy[queue] && !d.Redelivered:
		fault = "again without the flag"
	case p.deliveredBy["dead"] && queue != "dead":
		fault = "after it was dead-lettered"
	case !d.Redelivered && queue != "dead" && p.place < l.latest[line]:
		fault = "out of order"
	}
	if fault != "" {
		l.t.Errorf("%s delivered message %d %s", queue, p.place, fault)
	}
	p.deliveredBy[queue], l.latest[line] = true, max(p.place, l.latest[line])
	return p
}

// balanced reports whether every confirmed message has been consumed, and of each transaction all or none.
func (l *ledger) balanced() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !slices.ContainsFunc(l.parcels, func(p *parcel) bool {
		return !p.acked && (p.confirmed || slices.ContainsFunc(p.batch, func(other *parcel) bool { return other.acked }))
	})
}

package bench

import (
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

// Report is what was measured over a stretch of a run.
type Report struct {
	Seconds float64 `json:"seconds"`
	// Confirms are timed from the publish, and Deliveries from the publish to the consumer.
	Confirms   Flow `json:"confirms"`
	Deliveries Flow `json:"deliveries"`
	// Refused counts the messages that the broker nacked.
	Refused int64 `json:"refused"`
}

// Flow counts messages.
type Flow struct {
	Messages  int64   `json:"messages"`
	PerSecond float64 `json:"per_second"`
	// Latency is nil if none was timed.
	Latency *Latency `json:"latency_ms"`
}

// Latency is in milliseconds, to within 1%.
type Latency struct {
	P50  float64 `json:"p50"`
	P95  float64 `json:"p95"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99_9"`
	Max  float64 `json:"max"`
}

// tally is the zero value until something is recorded.
type tally struct {
	count, refused int64
	micros         *hdr.Histogram
}

func (t *tally) histogram() *hdr.Histogram {
	if t.micros == nil {
		t.micros = hdr.New(1, time.Hour.Microseconds(), 2)
	}
	return t.micros
}

func (t *tally) record(latency time.Duration) {
	t.count++
	_ = t.histogram().RecordValue(min(latency, time.Hour).Microseconds()) // it is in range
}

func (t *tally) add(other tally) {
	t.count, t.refused = t.count+other.count, t.refused+other.refused
	if other.micros != nil {
		t.histogram().Merge(other.micros)
	}
}

func (t *tally) flow(over time.Duration) Flow {
	flow := Flow{Messages: t.count, PerSecond: float64(t.count) / max(over, 1).Seconds()}
	if t.micros != nil {
		at := func(percentile float64) float64 { return float64(t.micros.ValueAtPercentile(percentile)) / 1000 }
		flow.Latency = &Latency{P50: at(50), P95: at(95), P99: at(99), P999: at(99.9), Max: at(100)}
	}
	return flow
}

// meter is one connection's tally since it was last taken.
type meter struct {
	tallying sync.Mutex
	tally
}

func (m *meter) take() (taken tally) {
	m.tallying.Lock()
	defer m.tallying.Unlock()
	taken, m.tally = m.tally, tally{}
	return taken
}

// interval is all the connections' tallies over some time.
type interval struct {
	length               time.Duration
	confirms, deliveries tally
}

func (s *interval) add(other interval) {
	s.length += other.length
	s.confirms.add(other.confirms)
	s.deliveries.add(other.deliveries)
}

func (s *interval) report() Report {
	return Report{Seconds: s.length.Seconds(), Confirms: s.confirms.flow(s.length), Deliveries: s.deliveries.flow(s.length), Refused: s.confirms.refused}
}

package test

import (
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/broker/bench"
	"github.com/warrenmq/warren/test/internal/lab"
)

func TestTwentyFailoversEnqueueEachMessageOnce(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	live := startTraffic(t, c, ledger.Options{Rate: gentleRate})
	// With no consumer until the end, whatever comes twice was enqueued twice.
	backlog := startTraffic(t, c, ledger.Options{Deduplicate: true, HoldConsumer: true, Rate: gentleRate, URLs: []string{urlOf(lab.VIP6.Addr())}})
	for _, f := range slices.Repeat([]fault{crashed, poweredOff, planned, isolated, frozen, crashed, terminated, poweredOff, planned, crashed}, 2) {
		f.endure(t, c, live, backlog.flows)
	}
	t.Logf("without deduplication: %+v", live.settle())
	if report := backlog.settle(); report.Duplicates > 0 {
		t.Errorf("messages were enqueued twice: %+v", report)
	}
}

// BenchmarkDeduplication passes ten million messages through a queue that forgets their keys, and through one that keeps them.
func BenchmarkDeduplication(b *testing.B) {
	for _, deduplicate := range []bool{false, true} {
		b.Run(map[bool]string{false: "off", true: "on"}[deduplicate], func(b *testing.B) {
			c := lab.New(b, lab.WithPlainDisks())
			active, _ := waitSettled(c)
			ctl(b, active, "set_policy", "window", "^backlog$", `{"cache-ttl": 86400000}`)
			peak := highestResident(c)
			options := loadOn(c)
			options.Queue, options.Messages, options.Duration, options.Deduplicate = "backlog", 10_000_000, 0, deduplicate
			report, err := bench.Run(b.Context(), options)
			must(b, err)
			b.ReportMetric(float64(options.Messages)/report.Seconds, "msg/s")
			b.ReportMetric(report.Confirms.Latency.P99, "p99-ms")
			options.Messages, options.Consumers = 1, 0
			_, err = bench.Run(b.Context(), options) // for the restart to find
			must(b, err)

			live := startTraffic(b, c, ledger.Options{})
			b.ReportMetric(milliseconds(quantile(repeat(5, func() (gap time.Duration) {
				crashed.endure(b, c, live, func() { gap = live.TakeGap() })
				return gap
			}), 0.5)), "takeover-ms")
			live.settle()
			b.ReportMetric(milliseconds(quantile(repeat(3, func() time.Duration { return coldRestart(b, c) }), 0.5)), "restart-ms")
			b.ReportMetric(float64(peak())/mebibyte, "resident-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

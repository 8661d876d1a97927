package test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/broker/bench"
	"github.com/warrenmq/warren/test/internal/lab"
)

// BenchmarkBacklog shows what does and does not grow with the number of queued messages.
func BenchmarkBacklog(b *testing.B) {
	for _, count := range []int64{1, 500_000, 5_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			c := lab.New(b, lab.WithPlainDisks())
			waitSettled(c)
			peak := highestResident(c)
			pass(b, c, count, 2, 0)

			live := startTraffic(b, c, ledger.Options{BodyBytes: 1024, Rate: 5000})
			medianGap := func(f fault) float64 {
				return milliseconds(quantile(repeat(9, func() (gap time.Duration) {
					f.endure(b, c, live, func() { gap = live.TakeGap() })
					return gap
				}), 0.5))
			}
			b.ReportMetric(medianGap(planned), "handover-ms")
			b.ReportMetric(medianGap(crashed), "takeover-ms")
			live.settle()

			restarts := repeat(5, func() time.Duration { return coldRestart(b, c) })
			b.ReportMetric(milliseconds(quantile(restarts, 0.5)), "restart-ms")
			b.ReportMetric(milliseconds(quantile(restarts, 1)), "most-restart-ms")

			during := resync(b, c)
			b.ReportMetric(during.Seconds, "resync-s")
			b.ReportMetric(during.Confirms.Latency.P99, "resync-p99-ms")
			b.ReportMetric(during.Confirms.Latency.Max, "resync-most-ms")

			pass(b, c, count, 0, 2)
			b.ReportMetric(float64(peak())/mebibyte, "resident-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// coldRestart kills every node, and times the way back to a confirm and a message from the backlog.
func coldRestart(b *testing.B, c *lab.Cluster) time.Duration {
	waitSettled(c)
	lab.KillAll(c.Nodes...)
	for _, node := range c.Nodes {
		lab.DropFromCache(node.DataDir)
	}
	ctx, cancel := context.WithTimeout(b.Context(), patience)
	defer cancel()
	began := time.Now()
	startAll(c.Nodes...)
	c.WaitActive()
	_, channel, err := connect(ctx, c, lab.VIP4.Addr())
	must(b, err)
	confirmation, err := channel.PublishWithDeferredConfirm("", "nowhere", false, false, amqp.Publishing{})
	must(b, err)
	_, found, err := channel.Get("backlog", false)
	if must(b, err); !confirmation.Wait() || !found {
		b.Fatal("no confirm came, or no message")
	}
	return time.Since(began)
}

// resync wipes a passive, and times confirms until it is in sync again.
func resync(b *testing.B, c *lab.Cluster) bench.Report {
	active, etcdLeader := waitSettled(c)
	blank := c.Others(active, etcdLeader)[0]
	blank.Kill()
	blank.Wipe()
	waitDropped(c, active, blank)

	ctx, inSync := context.WithCancel(b.Context())
	defer inSync()
	options := loadOn(c)
	options.Publishers, options.Consumers, options.Rate, options.Duration = 1, 1, 1000, time.Hour
	options.Progress = func(bench.Report) {
		if rowOf(active, blank).InSync {
			inSync()
		}
	}
	blank.Start()
	report, err := bench.Run(ctx, options)
	must(b, err)
	return report
}

// BenchmarkChurn passes 20 GB through one queue while another holds an old backlog.
func BenchmarkChurn(b *testing.B) {
	const backlogCount, churnBytes = 1_000_000, 20_000_000_000
	c := lab.New(b, lab.WithPlainDisks())
	waitSettled(c)
	diskUse := func() (most int64) {
		for _, node := range c.Nodes {
			most = max(most, node.DiskUse(""))
		}
		return most
	}
	empty := diskUse()
	backlog, busy := bulk{b, c, "backlog", 1 << 10}, bulk{b, c, "busy", 32 << 10}
	backlog.fill(backlogCount, anyRoom)

	peak, began := highest(diskUse), time.Now()
	busy.churn(churnBytes / busy.bodyBytes)
	b.ReportMetric(churnBytes/time.Since(began).Seconds()/mebibyte, "churn-MiB/s")
	b.ReportMetric(float64(peak())/mebibyte, "peak-MiB")

	backlog.drain(backlogCount, new(atomic.Int64))
	c.WaitFor("the space to come back", func() bool { return diskUse() < empty+256*mebibyte })
	b.ReportMetric(float64(diskUse())/mebibyte, "drained-MiB")
	b.ReportMetric(float64(empty)/mebibyte, "empty-MiB")
	b.ReportMetric(float64(backlogCount*backlog.bodyBytes)/mebibyte, "live-MiB")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkDiskFault times how long a node with a bad disk stays active or in sync.
func BenchmarkDiskFault(b *testing.B) {
	for _, f := range diskFaults {
		for role, strikeActive := range map[string]bool{"active": true, "passive": false} {
			b.Run(f.name+" "+role, func(b *testing.B) {
				c := lab.New(b)
				live := startTraffic(b, c, ledger.Options{BodyBytes: 1024})
				reportSpread(b, repeat(5, func() time.Duration { return f.endure(b, c, live, strikeActive) }))
				live.settle()
			})
		}
	}
}

package test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

// BenchmarkIdle measures what the nodes of a cluster cost while no client is there.
func BenchmarkIdle(b *testing.B) {
	c := lab.New(b, lab.WithPlainDisks())
	waitSettled(c)
	reportRest(b, c)
}

// reportRest reports the mean and the most that a node uses, once what came before has died down.
func reportRest(b *testing.B, c *lab.Cluster) {
	const calming, watched = 15 * time.Second, 30 * time.Second
	time.Sleep(calming)
	before := map[*lab.Node]time.Duration{}
	for _, node := range c.Nodes {
		before[node] = node.Usage().CPU
	}
	time.Sleep(watched)
	var meanShare, mostShare float64
	var once, summed int64
	for _, node := range c.Nodes {
		usage := node.Usage()
		share := 100 * (usage.CPU - before[node]).Seconds() / watched.Seconds()
		meanShare, mostShare = meanShare+share/float64(len(c.Nodes)), max(mostShare, share)
		once, summed = max(once, usage.AnonymousBytes+usage.ProgramBytes), max(summed, usage.ResidentBytes)
	}
	b.ReportMetric(meanShare, "mean-%core")
	b.ReportMetric(mostShare, "most-%core")
	b.ReportMetric(float64(once)/mebibyte, "resident-MiB")
	b.ReportMetric(float64(summed)/mebibyte, "summed-MiB")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkCrowd has 10,000 idle connections, each of which consumes from a durable queue of its own.
func BenchmarkCrowd(b *testing.B) {
	c := lab.New(b, lab.WithPlainDisks())
	waitSettled(c)
	peak := highestResident(c)
	disperse := gather(b, c)
	reportRest(b, c)

	live := startTraffic(b, c, ledger.Options{BodyBytes: 1024, Rate: 5000})
	for name, f := range map[string]fault{"handover-ms": planned, "kill-ms": crashed, "power-off-ms": poweredOff} {
		b.ReportMetric(milliseconds(quantile(repeat(3, func() (gap time.Duration) {
			f.endure(b, c, live, func() { gap = live.TakeGap() })
			disperse()
			disperse = gather(b, c)
			return gap
		}), 0.5)), name)
	}
	live.settle()
	b.ReportMetric(float64(peak())/mebibyte, "peak-MiB")
}

func gather(b *testing.B, c *lab.Cluster) (disperse func()) {
	const crowd = 10_000
	ctx, disperse := context.WithCancel(b.Context())
	var arrivals errgroup.Group
	arrivals.SetLimit(50)
	for i := range crowd {
		arrivals.Go(func() error {
			_, channel, err := connect(ctx, c, lab.VIP4.Addr())
			if err != nil {
				return err
			}
			queue, err := channel.QueueDeclare(fmt.Sprint("crowd.", i), true, false, false, false, nil)
			if err == nil {
				_, err = channel.Consume(queue.Name, "", false, false, false, false, nil)
			}
			return err
		})
	}
	must(b, arrivals.Wait())
	return disperse
}

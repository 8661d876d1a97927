package test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/bench"
	"github.com/warrenmq/warren/test/internal/lab"
)

const mebibyte = 1 << 20

func loadOn(c *lab.Cluster) bench.Options {
	options := bench.Defaults()
	options.URLs, options.Dial = []string{urlOf(lab.VIP4.Addr())}, c.Client.DialContext
	return options
}

// pass publishes or consumes so many messages of 1 KiB.
func pass(b *testing.B, c *lab.Cluster, count int64, publishers, consumers int) {
	options := loadOn(c)
	options.Queue, options.Messages, options.Duration, options.Publishers, options.Consumers = "backlog", count, 0, publishers, consumers
	_, err := bench.Run(b.Context(), options)
	must(b, err)
}

func repeat(times int, measure func() time.Duration) (measured []time.Duration) {
	for range times {
		measured = append(measured, measure())
	}
	return measured
}

func quantile(times []time.Duration, q float64) time.Duration {
	slices.Sort(times)
	return times[int(q*float64(len(times)-1)+0.5)]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func reportSpread(b *testing.B, times []time.Duration) {
	slices.Sort(times)
	median := (times[(len(times)-1)/2] + times[len(times)/2]) / 2
	b.ReportMetric(0, "ns/op") // mostly the mending
	b.ReportMetric(times[0].Seconds()*1000, "least-ms")
	b.ReportMetric(median.Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1000, "most-ms")
}

// highest samples a figure until the function that it returns is called.
func highest(figure func() int64) (result func() int64) {
	var peak int64
	var sampler sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	sampler.Go(func() {
		for ticks := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-ticks {
			peak = max(peak, figure())
		}
	})
	return func() int64 {
		stop()
		sampler.Wait()
		return peak
	}
}

// highestResident is highest for the memory of the node that uses most.
func highestResident(c *lab.Cluster) (result func() int64) {
	return highest(func() (most int64) {
		for _, node := range c.Nodes {
			most = max(most, node.Usage().ResidentBytes)
		}
		return most
	})
}

package test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/bench"
	"github.com/warrenmq/warren/test/internal/lab"
)

var (
	mirroredQueues = flag.Int("mirrored-queues", 1000, "how many queues BenchmarkMirroredIdle and BenchmarkMirroredTakeover have")
	syncedMessages = flag.Int64("synced-messages", 500_000, "how many messages the mirror of BenchmarkMirroredSync copies")
)

// deaths are the ways in which a master's node goes.
var deaths = []struct {
	name   string
	strike func(*lab.Node)
}{{"SIGKILL", (*lab.Node).Kill}, {"power-off", (*lab.Node).PowerOff}}

// posts are what else a master's node may be.
var posts = []string{"active", "plain node", "etcd leader"}

// cast waits for a settled cluster, and picks the node at a post, and another for the clients that is not the active.
func cast(c *lab.Cluster, post string) (master, entry *lab.Node) {
	active, etcdLeader := waitSettled(c)
	master = []*lab.Node{active, c.Others(active, etcdLeader)[0], etcdLeader}[slices.Index(posts, post)]
	return master, c.Others(active, master)[0]
}

// declareMany makes queues whose master is the node, and leaves a message in each.
func declareMany(b *testing.B, c activeCluster, master *lab.Node, count int) {
	const declarers = 16
	ctx, hangUp := context.WithCancel(bounded(b))
	defer hangUp()
	var group errgroup.Group
	for first := range declarers {
		group.Go(func() error {
			_, channel, err := connect(ctx, c.Cluster, master.IPv4)
			for i := first; i < count && err == nil; i += declarers {
				_, err = channel.QueueDeclare(fmt.Sprint("ha.", i), true, false, false, false, nil)
			}
			return err
		})
	}
	must(b, group.Wait())
	_, channel, err := connect(ctx, c.Cluster, master.IPv4)
	must(b, err)
	confirmOnEach(b, channel, count)
	c.WaitFor("every queue to be in sync, with its master on "+master.Name, func() bool {
		state := ctlJSON[admin.ModeState](b, master, "mode")
		return state.Masters[master.Name] == count && state.Moving+state.Unsynchronised == 0
	})
}

func confirmOnEach(b *testing.B, channel *amqp.Channel, count int) {
	var pending []*amqp.DeferredConfirmation
	for i := range count {
		confirmation, err := channel.PublishWithDeferredConfirm("", fmt.Sprint("ha.", i), false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: make([]byte, 1<<10)})
		must(b, err)
		pending = append(pending, confirmation)
	}
	for i, confirmation := range pending {
		if !confirmation.Wait() {
			b.Fatalf("queue %d did not confirm", i)
		}
	}
}

// BenchmarkMirroredIdle measures what the nodes cost at rest, without mirrored queues and with them.
func BenchmarkMirroredIdle(b *testing.B) {
	for _, count := range []int{0, *mirroredQueues} {
		b.Run(fmt.Sprint(count, " queues"), func(b *testing.B) {
			c := newActiveCluster(b, lab.WithPlainDisks())
			declareMany(b, c, c.WaitActive(), count)
			reportRest(b, c.Cluster)
		})
	}
}

// BenchmarkMirroredTakeover times the way from the death of the master of many idle
// queues, until a client of another node has a confirm from each.
func BenchmarkMirroredTakeover(b *testing.B) {
	for _, post := range posts[:2] {
		for _, death := range deaths {
			b.Run(death.name+" of the "+post, func(b *testing.B) {
				c := newActiveCluster(b, lab.WithPlainDisks())
				master, entry := cast(c.Cluster, post)
				declareMany(b, c, master, *mirroredQueues)
				_, channel, err := connect(bounded(b), c.Cluster, entry.IPv4)
				must(b, err)
				// An idle volume has given up its files and buffers by then, which makes its takeover the slowest.
				time.Sleep(3 * time.Second)

				struck := time.Now()
				death.strike(master)
				confirmOnEach(b, channel, *mirroredQueues)
				b.ReportMetric(milliseconds(time.Since(struck)), "all-confirm-ms")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// BenchmarkMirroredGap measures the longest gap between confirms that a client of another node sees when its queue's master dies.
func BenchmarkMirroredGap(b *testing.B) {
	for _, post := range posts {
		for _, death := range deaths {
			b.Run(death.name+" of the "+post, func(b *testing.B) {
				c := newActiveCluster(b)
				var gaps []time.Duration
				for b.Loop() {
					master, entry := cast(c.Cluster, post)
					c.waitAllAccept()
					live := startTraffic(b, c.Cluster, ledger.Options{URLs: []string{urlOf(entry.IPv4)}, Queue: "ha.live", DeleteQueue: true, BodyBytes: 1024, Rate: 5000})
					c.place("ha.live", master)
					live.flows()
					live.TakeGap()

					death.strike(master)
					live.flows()
					gaps = append(gaps, live.TakeGap())
					live.settleConnected()
					master.Start()
				}
				reportSpread(b, gaps)
			})
		}
	}
}

// BenchmarkMirroredSync times the confirms of a queue while a new mirror copies its backlog.
func BenchmarkMirroredSync(b *testing.B) {
	c := newActiveCluster(b, lab.WithPlainDisks())
	active, etcdLeader := waitSettled(c.Cluster)
	mirrorOn(b, active, "backlog", active, etcdLeader)
	pass(b, c.Cluster, *syncedMessages, 2, 0)
	mirrorOn(b, active, "backlog", c.Nodes...)
	c.WaitFor("the new mirror to wait", func() bool { return len(placeOf(b, active, "backlog").Waiting) == 1 })

	options := loadOn(c.Cluster)
	options.Queue, options.Publishers, options.Consumers, options.Rate, options.Duration = "backlog", 1, 0, 1000, time.Hour
	ctx, synced := context.WithCancel(b.Context())
	defer synced()
	var operator errgroup.Group
	// The sync starts as the warm-up's second ends, so that all of it is measured and nothing else.
	options.Warmup, options.Progress = time.Second, func(bench.Report) {
		operator.TryGo(func() error {
			defer synced()
			_, err := active.Ctl("sync_queue", "backlog")
			return err
		})
	}
	operator.SetLimit(1)
	during, err := bench.Run(ctx, options)
	must(b, err)
	must(b, operator.Wait())
	if during.Confirms.Latency == nil || during.Refused > 0 {
		b.Fatalf("the publisher got %+v", during)
	}
	b.ReportMetric(during.Seconds, "sync-s")
	b.ReportMetric(during.Confirms.Latency.P50, "p50-ms")
	b.ReportMetric(during.Confirms.Latency.P99, "p99-ms")
	b.ReportMetric(during.Confirms.Latency.Max, "most-ms")
	b.ReportMetric(0, "ns/op")
}

package test

import (
	"flag"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

var powerLosses = flag.Int("power-losses", 2, "how many times TestPowerLossOnEveryNode cuts the power")

// diskFault spoils a node's disk, and returns what mends it.
type diskFault struct {
	name  string
	spoil func(*lab.Node) (mend func())
}

var diskFaults = []diskFault{
	{"hung", (*lab.Node).HangDisk},
	{"full", (*lab.Node).FillDisk},
	{"failing", func(n *lab.Node) func() {
		n.FailDisk()
		return func() { n.PowerOff(); n.Start() }
	}},
}

// endure returns how long it took until the others carried on without the node, and knew why.
func (f diskFault) endure(t testing.TB, c *lab.Cluster, live traffic, strikeActive bool) time.Duration {
	active, victim := waitSettled(c)
	if strikeActive {
		victim = active
	}
	other, began := c.Others(victim, active)[0], time.Now()
	mend := f.spoil(victim)
	c.WaitFor("the others to carry on, and to be told why", func() bool {
		status := statusOf(t, other)
		return status.Active != "" && status.Active != victim.Name && !rowOf(other, victim).InSync &&
			strings.Contains(strings.Join(status.Warnings, "\n"), "the disk of "+victim.Name+" is not working")
	})
	took := time.Since(began)
	live.flows()
	if !victim.Running() {
		t.Fatalf("%s did not outlast its %s disk", victim.Name, f.name)
	}
	mend()
	return took
}

func TestNodeOutlastsItsDisk(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	live, backlog := startBothKindsOfTraffic(t, c)
	for _, f := range diskFaults {
		f.endure(t, c, live, true)
		f.endure(t, c, live, false)
	}
	c.WaitHealthy()
	live.settle()
	backlog.settle()
}

func TestConsumersDrainDisksThatAreAllFull(t *testing.T) {
	t.Parallel()
	const count = 4000
	c := lab.New(t, lab.WithConfig(func(_ *lab.Node, config lab.Config) { config.Set("disk_free_limit", "64MiB") }))
	waitSettled(c)
	old, backlog := bulk{t, c, "old", 1 << 10}, bulk{t, c, "backlog", 64 << 10}
	old.fill(count, anyRoom) // so that space comes back only by copying
	backlog.fill(count, anyRoom)
	// Whatever fills the disks takes the ballast's room too.
	for range 2 {
		for _, node := range c.Nodes {
			node.FillDisk()
		}
		c.WaitFor("every node to give up its ballast", func() bool {
			return c.Nodes[0].DiskUse("ballast")+c.Nodes[1].DiskUse("ballast")+c.Nodes[2].DiskUse("ballast") == 0
		})
	}
	c.WaitFor("the alarm", func() bool { return len(rowOf(c.WaitActive(), c.WaitActive()).Alarms) > 0 })
	conn, publisher, err := connect(t.Context(), c, lab.VIP4.Addr())
	must(t, err)
	notices := conn.NotifyBlocked(make(chan amqp.Blocking, 64))
	held, err := publisher.PublishWithDeferredConfirm("", "nowhere", false, false, amqp.Publishing{})
	must(t, err)
	if notice := nextFrom(t, notices, "the publisher to be blocked"); notice.Reason != "low on disk" || held.Acked() {
		t.Fatalf("the publisher was told %+v, and confirmed: %t", notice, held.Acked())
	}

	backlog.drain(count, new(atomic.Int64))
	if confirmed, err := held.WaitContext(bounded(t)); !confirmed {
		t.Fatalf("the publisher was not let go once there was room: %v", err)
	}
	c.WaitHealthy()
	old.drain(count, new(atomic.Int64))
}

func TestPowerLossOnEveryNode(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	// The first is large enough for the volume to be trimmed now and then.
	live := startTraffic(t, c, ledger.Options{BodyBytes: 16 << 10})
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true})
	for range *powerLosses {
		lab.PowerOffAll(c.Nodes...)
		startAll(c.Nodes...)
		live.flows()
		backlog.flows()
	}
	t.Logf("no loss among %d confirmed messages", live.settle().Confirmed+backlog.settle().Confirmed)
}

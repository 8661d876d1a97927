package test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

// patience bounds every wait. It is far above any target, which only benchmarks judge.
const patience = 90 * time.Second

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func urlOf(ip netip.Addr) string {
	return fmt.Sprintf("amqp://%s:%s@%s/", lab.User, lab.Password, netip.AddrPortFrom(ip, 5672))
}

// traffic is a publisher and a consumer on the lab's client host.
type traffic struct {
	*ledger.Run
	t testing.TB
}

// startTraffic goes through the IPv4 VIP, unless the options say otherwise, and
// returns once messages flow.
func startTraffic(t testing.TB, c *lab.Cluster, options ledger.Options) traffic {
	t.Helper()
	options.Dial = c.Client.DialContext
	if options.URLs == nil {
		options.URLs = []string{urlOf(lab.VIP4.Addr())}
	}
	if options.Rate == 0 {
		options.Rate = 2000
	}
	run, err := ledger.Start(bounded(t), options)
	must(t, err)
	t.Cleanup(func() { _ = run.Close(context.Background()) })
	started := traffic{Run: run, t: t}
	started.flows()
	return started
}

// flows waits for a few hundred more messages.
func (tr traffic) flows() {
	tr.t.Helper()
	must(tr.t, tr.Await(bounded(tr.t), 300))
}

// settle fails the test unless every confirmed message has arrived, intact and in order.
func (tr traffic) settle() ledger.Report {
	tr.t.Helper()
	report, err := tr.Finish(bounded(tr.t))
	must(tr.t, err)
	must(tr.t, report.Err())
	return report
}

// connect opens a confirming channel from the client host, with a 60 s heartbeat.
func connect(ctx context.Context, c *lab.Cluster, ip netip.Addr) (*amqp.Connection, *amqp.Channel, error) {
	conn, err := amqp.DialConfig(urlOf(ip), amqp.Config{
		Heartbeat: time.Minute,
		Dial: func(network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return c.Client.DialContext(ctx, network, address)
		},
	})
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.CloseDeadline(time.Now()) })
	channel, err := conn.Channel()
	if err == nil {
		err = channel.Confirm(false)
	}
	return conn, channel, err
}

func statusOf(t testing.TB, node *lab.Node) control.Status {
	t.Helper()
	status, err := node.Status()
	must(t, err)
	return status
}

// rowOf is what one node says of another. It is zero while the first does not answer.
func rowOf(asked, about *lab.Node) control.NodeStatus {
	status, _ := asked.Status()
	for _, row := range status.Nodes {
		if row.Name == about.Name {
			return row
		}
	}
	return control.NodeStatus{}
}

// waitSettled waits for a healthy cluster with no warnings, whose etcd leader has left the active.
func waitSettled(c *lab.Cluster) (active, etcdLeader *lab.Node) {
	active = c.WaitHealthy()
	c.WaitFor("a passive to lead etcd", func() bool {
		status, err := active.Status()
		if err == nil && status.Active != active.Name { // it has stood down since, and may lead etcd for good
			active = c.WaitHealthy()
			return false
		}
		if err != nil || status.EtcdLeader == "" || status.EtcdLeader == active.Name || len(status.Warnings) > 0 {
			return false
		}
		etcdLeader = c.Node(status.EtcdLeader)
		return true
	})
	return active, etcdLeader
}

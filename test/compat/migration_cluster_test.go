//go:build migration

package compat

import (
	"context"
	"flag"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warrenmq/warren/test/compat/internal/frames"
	"github.com/warrenmq/warren/test/compat/internal/rabbitmq"
	"github.com/warrenmq/warren/test/internal/lab"
)

var backlog = flag.Int("backlog", 500_000, "the messages that RabbitMQ has before it migrates")

func TestAClusterMigratesUnderLoad(t *testing.T) {
	c := lab.New(t, lab.WithPlainDisks())
	c.WaitHealthy()
	_, api := rabbitmq.StartClusterBeside(t, c.Network, "rabbitmq_shovel", "rabbitmq_federation", "rabbitmq_stomp", "rabbitmq_auth_backend_ldap")
	at := func(host, port string) dialer {
		return func(ctx context.Context) (net.Conn, error) {
			return c.Client.DialContext(ctx, "tcp", net.JoinHostPort(host, port))
		}
	}
	rabbit, warren := at(c.Hosts[1].IPv4.String(), rabbitmq.BesideAMQP), at(lab.VIP4.Addr().String(), "5672")
	feeds := []*feed{
		{vhost: "shop", queue: "orders", bigEvery: 5000},
		{vhost: "shop", queue: "urgent", arguments: frames.Table{"x-max-priority": 2}},
		{vhost: "billing", queue: "invoices", arguments: frames.Table{"x-queue-mode": "lazy"}},
		{vhost: "billing", queue: "ledger", arguments: frames.Table{"x-queue-type": "quorum"}},
		{vhost: "/", queue: "mail"},
	}
	const local = "amqp://" + lab.User + ":" + lab.Password + "@127.0.0.1:" + rabbitmq.BesideAMQP
	must(t, api.Import(t.Context(), definitionsOf(t, feeds, map[string][]frames.Table{"parameters": {
		{"vhost": "/", "component": "shovel", "name": "away", "value": frames.Table{"src-uri": local, "src-exchange": "amq.topic", "src-exchange-key": "#", "dest-uri": local, "dest-exchange": "amq.fanout"}},
		{"vhost": "/", "component": "federation-upstream", "name": "abroad", "value": frames.Table{"uri": local}},
	}})))

	// Each feed is filled, and then goes on at up to 100 messages a second.
	var publishers errgroup.Group
	var filled atomic.Int64
	loaded, stopLoad := context.WithCancel(t.Context())
	defer stopLoad()
	for _, f := range feeds {
		ch, _ := rabbit.logIn(t, f.vhost)
		publishers.Go(func() error {
			err := f.send(ch, *backlog/len(feeds))
			for filled.Add(1); err == nil && loaded.Err() == nil; time.Sleep(100 * time.Millisecond) {
				err = f.send(ch, 10)
			}
			return err
		})
	}
	for filled.Load() < int64(len(feeds)) {
		time.Sleep(time.Second)
	}

	node := c.Nodes[0]
	m := migrator{node.Host, []string{"--config", node.ConfigFile, "--from", "http://" + lab.User + ":" + lab.Password + "@" + net.JoinHostPort(c.Hosts[0].IPv4.String(), rabbitmq.BesideHTTP)}}
	t.Log("\n", m.start(t).expect(0, "3 nodes", "unsupported: protocol 'stomp'", "unsupported: plugin 'rabbitmq_auth_backend_ldap'", "'shovel/away'"))
	m.start(t, "--definitions", "--yes").expect(0)
	if links, err := node.Ctl("list_parameters"); err != nil || strings.Count(links, `"paused":true`) != 2 {
		t.Errorf("the links are not both paused: %s %v", links, err)
	}
	_, err := node.Ctl("mode", "active-active", "--yes")
	must(t, err)

	held := func() (messages int) {
		for _, f := range feeds {
			ch, hangUp := warren.logIn(t, f.vhost)
			messages += f.count(t, ch).Messages
			hangUp()
		}
		return messages
	}
	awaitMore := func() {
		for range 10 { // in steps, since each wait has a deadline
			goal := held() + *backlog/100
			c.WaitFor("more to be moved", func() bool { time.Sleep(100 * time.Millisecond); return held() >= goal })
		}
	}
	start := time.Now()
	run := m.start(t, "--drain")
	awaitMore()
	t.Log("\n", run.interrupt().expect(1, "interrupted"))
	run = m.start(t, "--drain")
	awaitMore()
	run.kill()
	run = m.start(t, "--follow")
	awaitMore()
	crashed := c.WaitActive()
	if crashed == node { // whose control socket is in use
		_, err = node.Ctl("failover")
		must(t, err)
		crashed = c.WaitActive()
	}
	crashed.Kill()
	crashed.Start()
	c.WaitHealthy()
	for before := held(); before < *backlog; before = held() {
		c.WaitFor("more to be moved", func() bool { time.Sleep(time.Second); return held() > before })
	}
	t.Logf("the backlog has moved in %v", time.Since(start).Round(time.Second))

	stopLoad()
	must(t, publishers.Wait())
	for _, f := range feeds {
		old, _ := rabbit.logIn(t, f.vhost)
		c.WaitFor(f.queue+" to be drained", func() bool { return f.count(t, old).Messages == 0 })
	}
	t.Log("\n", run.interrupt().expect(0, "RabbitMQ has 0"))
	for _, f := range feeds {
		t.Logf("%s has all %d messages in order, and %d duplicates", f.queue, f.sent, f.verify(t, warren))
	}
}

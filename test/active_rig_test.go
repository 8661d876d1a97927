package test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/warrenmq/warren/agent/config"
	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/test/internal/lab"
)

// activeCluster is an active-active cluster that mirrors the queues whose names begin with "ha" on every node.
type activeCluster struct {
	*lab.Cluster
	t testing.TB
}

func newActiveCluster(t testing.TB, options ...lab.Option) activeCluster {
	c := activeCluster{lab.New(t, options...), t}
	c.goActiveActive()
	return c
}

func (c activeCluster) goActiveActive() {
	active := c.WaitHealthy()
	c.run(active, "set_policy", "ha", "^ha", `{"ha-mode": "all", "ha-sync-mode": "automatic"}`)
	c.run(active, "mode", "active-active")
	c.waitAllAccept()
}

func (c activeCluster) run(on *lab.Node, args ...string) string {
	c.t.Helper()
	return ctl(c.t, on, args...)
}

func (c activeCluster) waitAllAccept() {
	c.t.Helper()
	for _, node := range c.Nodes {
		c.waitAccepts(node, true)
	}
}

func (c activeCluster) waitAccepts(node *lab.Node, wanted bool) {
	c.t.Helper()
	c.WaitFor(fmt.Sprintf("%s to accept clients: %t", node.Name, wanted), func() bool {
		row := rowOf(node, node)
		return row.Name != "" && row.AcceptsClients == wanted
	})
}

// queue is zero while there is no answer.
func (c activeCluster) queue(asked *lab.Node, name string) admin.Queue {
	client := control.NewSocketClient((&config.Config{DataDir: asked.DataDir}).ControlSocket())
	queue, _ := client.Mirroring().Queue(bounded(c.t), "/", name)
	return queue
}

// masterOf waits for an answer, and for nothing else.
func (c activeCluster) masterOf(asked *lab.Node, name string) (master string) {
	c.t.Helper()
	c.WaitFor(asked.Name+" to describe "+name, func() bool {
		master = c.queue(asked, name).Node
		return master != ""
	})
	return master
}

// place returns once a node is a queue's master, and every other is in sync.
func (c activeCluster) place(name string, master *lab.Node) {
	c.t.Helper()
	c.WaitFor(name+" to be on every node", func() bool { return len(c.queue(master, name).SynchronisedMirrors) == len(c.Nodes)-1 })
	c.run(master, "move_queue", name, master.Name)
	c.WaitFor(master.Name+" to be the master of "+name, func() bool {
		q := c.queue(master, name)
		return q.Node == master.Name && q.State == "running" && len(q.SynchronisedMirrors) == len(c.Nodes)-1
	})
}

func (c activeCluster) trafficAt(queue string, addresses ...netip.Addr) traffic {
	c.t.Helper()
	options := ledger.Options{Queue: queue, Rate: gentleRate}
	for _, address := range addresses {
		options.URLs = append(options.URLs, urlOf(address))
	}
	return startTraffic(c.t, c.Cluster, options)
}

// cutOff leaves the node in reach of the clients.
func (c activeCluster) cutOff(node *lab.Node) {
	for _, other := range c.Others(node) {
		c.CutLink(node, other)
	}
}

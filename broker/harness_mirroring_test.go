package broker_test

import (
	"fmt"
	"maps"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

var everywhere = admin.Table{"ha-mode": "all", "ha-sync-mode": "automatic"}

func onNodes(nodes ...string) admin.Table { return admin.Table{"ha-mode": "nodes", "ha-params": nodes} }

func exactly(copies int) admin.Table { return admin.Table{"ha-mode": "exactly", "ha-params": copies} }

func withKey(definition admin.Table, key, value string) admin.Table {
	definition = maps.Clone(definition)
	definition[key] = value
	return definition
}

// mirror sets the policy of the queues whose names begin with "ha".
func (c *cluster) mirror(definition admin.Table) {
	check(c.admin().SetPolicy(c.t.Context(), admin.Policy{Vhost: "/", Name: "ha", Pattern: "^ha", Definition: definition}))
}

func (c *cluster) unmirror() { check(c.admin().ClearPolicy(c.t.Context(), "/", "ha")) }

// mirrorOne sets the policy of a single queue.
func (c *cluster) mirrorOne(queue string, definition admin.Table) {
	check(c.admin().SetPolicy(c.t.Context(), admin.Policy{Vhost: "/", Name: queue, Pattern: "^" + queue + "$", Definition: definition}))
}

// place declares a queue that is mirrored on just the given nodes.
func (c *cluster) place(queue string, arguments amqp.Table, nodes ...string) {
	c.t.Helper()
	c.mirrorOne(queue, withKey(onNodes(nodes...), "ha-sync-mode", "automatic"))
	c.member(nodes[0]).client().declareWith(queue, arguments)
	c.awaitPlace(queue, nodes...)
}

func (c *cluster) queue(name string) admin.Queue {
	return must(c.mirroring().Queue(c.t.Context(), "/", name))
}

// awaitPlace waits until a queue's master is the first of the nodes, or any for "", and the others are its mirrors and in sync.
func (c *cluster) awaitPlace(queue string, nodes ...string) (q admin.Queue) {
	c.t.Helper()
	defer func() {
		if c.t.Failed() {
			c.t.Logf("%+v", q)
		}
	}()
	master, all := nodes[0], slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return name == "" })))
	eventually(c.t, fmt.Sprint(queue, " is on ", nodes), func() bool {
		q = c.queue(queue)
		on := slices.Sorted(slices.Values(append(slices.Clone(q.SynchronisedMirrors), q.Node)))
		return q.Mirrored && q.State == "running" && (master == "" || q.Node == master) && slices.Equal(on, all) && q.MovingTo == ""
	})
	return q
}

func (c *cluster) awaitHome(queue string) {
	c.t.Helper()
	eventually(c.t, queue+" is on home", func() bool { return !c.queue(queue).Mirrored })
}

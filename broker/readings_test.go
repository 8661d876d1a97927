package broker_test

import (
	"fmt"
	"testing"

	"github.com/warrenmq/warren/broker/admin"
)

func TestReadingsCountOnFromOneServiceToTheNext(t *testing.T) {
	n := start(t)
	c := n.client()
	c.declare("q")
	c.fill("q", 3)
	summary := func() string {
		r := n.broker.Readings(true)
		return fmt.Sprint(r.MessageStats.Publish, r.Sizes.Messages[0], r.Sizes.Bytes, r.Churn.ConnectionsOpened, r.Churn.ConnectionsClosed, r.ObjectTotals.Queues, len(r.Queues))
	}
	equal(t, "while it serves", summary(), "3 3 3 1 0 1 1")
	n.service.Close("a test")
	equal(t, "once it has ended", summary(), "3 3 3 1 1 0 0")
	n.activate()
	n.client().fill("q", 2)
	equal(t, "in the next", summary(), "5 5 5 2 1 1 1")
}

func TestEachQueueIsInTheReadingsOfOneNode(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	c.mirror(everywhere)
	on := c.clients()
	on[1].declare("ha", "plain")
	on[2].fill("ha", 2)
	on[2].fill("plain", 3)
	var sum admin.QueueReading
	var listed int
	var published uint64
	for _, m := range c.members {
		r := m.broker.Readings(true)
		sum.Add(r.AllQueues)
		listed, published = listed+len(r.Queues), published+r.Sizes.Messages[0]
	}
	equal(t, "ready, listed and published", fmt.Sprint(sum.Ready, listed, published), "5 2 5")
}

package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

func TestARollingRestartOfAQueueWithNoCopyToSpare(t *testing.T) {
	t.Parallel()
	const (
		queue      = "ha.pair"
		twoCopies  = `{"ha-mode": "exactly", "ha-params": 2, "ha-sync-mode": "automatic"}`
		everywhere = `{"ha-mode": "all", "ha-sync-mode": "automatic"}`
	)
	c := newActiveCluster(t, lab.WithPlainDisks())
	active := c.WaitHealthy()
	c.run(active, "set_policy", "ha", "^ha", twoCopies)
	live := c.trafficAt(queue, c.Nodes[0].IPv4, c.Nodes[1].IPv4, c.Nodes[2].IPv4)
	waitPair := func() {
		c.WaitFor("the queue's two nodes to be given the remedy, and the third to be free to stop", func() bool {
			q := c.queue(active, queue)
			return len(q.SynchronisedMirrors) == 1 && !slices.ContainsFunc(c.Nodes, func(node *lab.Node) bool {
				_, err := node.Ctl("safe_to_stop")
				if node.Name == q.Node || node.Name == q.SynchronisedMirrors[0] {
					return err == nil || !strings.Contains(err.Error(), `give the policy "ha-mode": "all"`)
				}
				return err != nil
			})
		})
	}

	waitPair()
	c.run(active, "set_policy", "ha", "^ha", everywhere)
	for _, node := range append(c.Others(active), active) {
		c.run(node, "safe_to_stop", "--wait")
		node.Stop()
		live.flows()
		node.Start()
		c.waitAccepts(node, true)
	}
	c.run(active, "set_policy", "ha", "^ha", twoCopies)
	waitPair()
	live.settle()
}

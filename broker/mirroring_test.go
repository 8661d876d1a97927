package broker_test

import (
	"context"
	"testing"

	"github.com/warrenmq/warren/broker/admin"
)

func TestTheModeChangesUnderLoad(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, traits{cramped: true})
	n1 := c.members[0]
	c.mirror(admin.Table{"ha-mode": "nodes", "ha-params": []string{"rabbit@n2", "n3"}})
	n1.client().declare("ha")
	s := startStream(t, n1, n1, "ha")
	s.flows()
	equal(t, "mirrored while active-passive", c.queue("ha").Mirrored, false)

	for range 2 {
		c.setMode(admin.ActiveActive)
		c.awaitPlace("ha", "", "n2", "n3")
		s.flows()
		c.setMode(admin.ActivePassive)
		c.awaitHome("ha")
		s.flows()
	}
	s.stop()
	for _, m := range c.members {
		eventually(t, "no copy is left", func() bool { return !m.broker.HasLeftovers() })
	}
}

func TestClientsOfOtherNodesOutlastAMaster(t *testing.T) {
	t.Parallel()
	for name, victim := range map[string]int{"the active": 0, "another": 2} {
		t.Run(name, func(t *testing.T) {
			c := startActiveActive(t, 3, traits{cramped: true})
			master, front := c.members[victim], c.members[1]
			c.mirror(everywhere)
			master.client().declare("ha", "on home", "ha-backlog")
			c.awaitPlace("ha", master.self.Node, "n2", c.members[2-victim].self.Node)
			streams := []*stream{startStream(t, front, c.members[2-victim], "ha"), startStream(t, c.members[2-victim], front, "on home")}

			// With no consumer, a publish that was taken twice stays to be counted.
			backlog := &stream{t: t}
			publisher := front.client()
			stop := background(t, func(ctx context.Context) { backlog.publish(ctx, publisher, "ha-backlog") })
			flows := func() {
				for _, s := range streams {
					s.flows()
				}
			}
			flows()
			c.fail(master)
			flows()
			master.revive()
			c.awaitPlace("ha", "", "n1", "n2", "n3")
			flows()
			stop()
			equal(t, "messages", front.client().ready("ha-backlog"), int(backlog.confirmed.Load()))
			for _, s := range streams {
				s.stop()
			}
		})
	}
}

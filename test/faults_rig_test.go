package test

import (
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

// fault is something that happens to a settled cluster, and its undoing.
type fault struct {
	name   string
	strike func(t testing.TB, c *lab.Cluster, active, etcdLeader *lab.Node)
	mend   func(c *lab.Cluster, active, etcdLeader *lab.Node)
	// moves is set if another node must take over.
	moves bool
}

func restartActive(_ *lab.Cluster, active, _ *lab.Node)     { active.Start() }
func restartEtcdLeader(_ *lab.Cluster, _, leader *lab.Node) { leader.Start() }

var (
	planned = fault{
		name: "planned failover", moves: true,
		strike: func(t testing.TB, _ *lab.Cluster, active, _ *lab.Node) {
			ctl(t, active, "failover")
		},
		mend: func(*lab.Cluster, *lab.Node, *lab.Node) {},
	}
	terminated = fault{
		name: "SIGTERM", moves: true,
		strike: func(t testing.TB, _ *lab.Cluster, active, _ *lab.Node) {
			if code := active.Stop(); code != 0 {
				t.Errorf("warrend exited with status %d", code)
			}
		},
		mend: restartActive,
	}
	crashed = fault{
		name: "SIGKILL", moves: true,
		strike: func(_ testing.TB, _ *lab.Cluster, active, _ *lab.Node) { active.Kill() },
		mend:   restartActive,
	}
	poweredOff = fault{
		name: "power-off", moves: true,
		strike: func(_ testing.TB, _ *lab.Cluster, active, _ *lab.Node) { active.PowerOff() },
		mend:   restartActive,
	}
	frozen = fault{
		name: "SIGSTOP", moves: true,
		strike: func(_ testing.TB, _ *lab.Cluster, active, _ *lab.Node) { active.Freeze() },
		mend:   func(_ *lab.Cluster, active, _ *lab.Node) { active.Thaw() },
	}
	isolated = fault{
		name: "partition", moves: true,
		strike: func(_ testing.TB, _ *lab.Cluster, active, _ *lab.Node) { active.Isolate() },
		mend:   func(c *lab.Cluster, _, _ *lab.Node) { c.Heal() },
	}
	deafened = fault{
		name: "links that pass only away from the active", moves: true,
		strike: func(_ testing.TB, c *lab.Cluster, active, _ *lab.Node) {
			for _, other := range c.Others(active) {
				c.CutOneWay(other.Host, active.Host)
			}
		},
		mend: func(c *lab.Cluster, _, _ *lab.Node) { c.Heal() },
	}
	passiveLost = fault{
		name: "power-off of a passive",
		strike: func(_ testing.TB, c *lab.Cluster, active, leader *lab.Node) {
			c.Others(active, leader)[0].PowerOff()
		},
		mend: func(c *lab.Cluster, active, leader *lab.Node) { c.Others(active, leader)[0].Start() },
	}
	etcdLeaderLost = fault{
		name:   "power-off of the passive that leads etcd",
		strike: func(_ testing.TB, _ *lab.Cluster, _, leader *lab.Node) { leader.PowerOff() },
		mend:   restartEtcdLeader,
	}
	linkCut = fault{
		name:   "one cut link",
		strike: func(_ testing.TB, c *lab.Cluster, active, leader *lab.Node) { c.CutLink(active, leader) },
		mend:   func(c *lab.Cluster, _, _ *lab.Node) { c.Heal() },
	}

	everyFault = []fault{planned, terminated, crashed, poweredOff, frozen, isolated, passiveLost, etcdLeaderLost, linkCut}
)

// endure puts a cluster through a fault while traffic flows, and mends it.
// Between the two it calls meanwhile, if that is not nil.
func (f fault) endure(t testing.TB, c *lab.Cluster, tr traffic, meanwhile func()) {
	t.Helper()
	active, etcdLeader := waitSettled(c)
	epoch := statusOf(t, active).Epoch
	tr.flows()
	tr.TakeGap()

	f.strike(t, c, active, etcdLeader)
	if f.moves {
		c.WaitActive(active)
	}
	tr.flows()
	if meanwhile != nil {
		meanwhile()
	}
	f.mend(c, active, etcdLeader)

	after := c.WaitHealthy()
	if now := statusOf(t, after).Epoch; f.moves && after == active || !f.moves && now != epoch {
		t.Fatalf("%s: %s was active at epoch %d, and now %s is at epoch %d", f.name, active.Name, epoch, after.Name, now)
	}
}

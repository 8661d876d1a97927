package test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/test/internal/lab"
)

func TestClientsOfOtherNodesOutlastAMaster(t *testing.T) {
	t.Parallel()
	c := newActiveCluster(t)
	for i, loss := range []struct {
		name     string
		ofActive bool
		strike   func(*lab.Node)
	}{
		{"kill a follower", false, (*lab.Node).Kill},
		{"kill the active", true, (*lab.Node).Kill},
		{"power a follower off", false, (*lab.Node).PowerOff},
		{"power the active off", true, (*lab.Node).PowerOff},
	} {
		t.Log(loss.name)
		victim, etcdLeader := waitSettled(c.Cluster)
		if !loss.ofActive {
			victim = c.Others(victim, etcdLeader)[0]
		}
		var runs []traffic
		for _, node := range c.Others(victim) {
			queue := fmt.Sprintf("ha.%d.%s", i, node.Name)
			runs = append(runs, c.trafficAt(queue, node.IPv4))
			c.place(queue, victim)
		}
		loss.strike(victim)
		for _, tr := range runs {
			tr.flows()
		}
		victim.Start()
		c.waitAllAccept()
		for _, tr := range runs {
			tr.settleConnected()
		}
	}
}

func TestStandbyAndACleanStopHandOverTheMasters(t *testing.T) {
	t.Parallel()
	c := newActiveCluster(t)
	active, _ := waitSettled(c.Cluster)
	leaver, stayer := c.Others(active)[0], c.Others(active)[1]
	steady, moving := c.trafficAt("ha.steady", stayer.IPv4), c.trafficAt("ha.moving", leaver.IPv4, stayer.IPv4)

	c.place("ha.steady", leaver)
	c.run(stayer, "standby", leaver.Name)
	if master := c.masterOf(stayer, "ha.steady"); master == leaver.Name || answeredRow(t, stayer, leaver).AcceptsClients {
		t.Errorf("after standby the master is %s, and %s is %+v", master, leaver.Name, rowOf(stayer, leaver))
	}
	moving.flows()
	if report := moving.settle(); report.Reconnects == 0 {
		t.Error("the clients have stayed on a node that is on standby")
	}
	c.run(stayer, "unstandby", leaver.Name)
	c.waitAllAccept()

	for _, node := range []*lab.Node{leaver, active} {
		waitSettled(c.Cluster)
		c.place("ha.steady", node)
		if code := node.Stop(); code != 0 {
			t.Errorf("%s exited with status %d", node.Name, code)
		}
		if master := c.masterOf(stayer, "ha.steady"); master == node.Name {
			t.Errorf("%s has stopped as the master", master)
		}
		steady.flows()
		node.Start()
		c.waitAllAccept()
	}
	steady.settleConnected()
}

func TestFollowersThroughAnAlarmANewEtcdAndBackToActivePassive(t *testing.T) {
	t.Parallel()
	c := newActiveCluster(t, lab.WithPlainDisks())
	active, _ := waitSettled(c.Cluster)
	follower := c.Others(active)[0]
	tr := c.trafficAt("ha.orders", follower.IPv4, lab.VIP4.Addr())
	c.place("ha.orders", follower)
	if status := statusOf(t, follower); status.Mode != "active-active" || status.Mirroring == nil {
		t.Errorf("the status is %+v", status)
	}
	for _, finding := range wantFindings(t, follower).Findings {
		if finding.Check == "ports" && finding.Verdict != control.Passed {
			t.Errorf("doctor found %+v", finding)
		}
	}

	conn, ch, err := connect(t.Context(), c.Cluster, follower.IPv4)
	must(t, err)
	notices := conn.NotifyBlocked(make(chan amqp.Blocking, 2))
	c.run(active, "set_vm_memory_high_watermark", "0")
	must(t, ch.Publish("", "nowhere", false, false, amqp.Publishing{}))
	if notice := nextFrom(t, notices, "the publisher to be blocked"); notice.Reason != "low on memory" {
		t.Errorf("the follower's publisher was told %+v", notice)
	}
	c.run(active, "set_vm_memory_high_watermark", "0.4")
	tr.flows()

	wipeEtcd(t, c.Others(active)...) // which halts every node, by rule 9
	active, _ = waitSettled(c.Cluster)
	c.waitAllAccept()
	tr.flows()

	c.run(follower, "mode", "active-passive", "--yes")
	for _, node := range c.Others(active) {
		c.waitAccepts(node, false)
	}
	c.WaitFor("the copies to go", func() bool {
		return !slices.ContainsFunc(c.Nodes, func(node *lab.Node) bool {
			copies, _ := filepath.Glob(filepath.Join(node.DataDir, "queues", "????????????????"))
			return len(copies) > 0
		})
	})
	tr.flows()
	tr.settle()
}

func TestForgettingTheOnlyHolderOfAQueueAsks(t *testing.T) {
	t.Parallel()
	c := newActiveCluster(t, lab.WithPlainDisks())
	active, _ := waitSettled(c.Cluster)
	leaver := c.Others(active)[0]
	c.run(active, "set_policy", "one", "^single$", `{"ha-mode": "exactly", "ha-params": 1}`)
	tr := c.trafficAt("ha.orders", active.IPv4)
	c.place("ha.orders", leaver)
	c.trafficAt("single", leaver.IPv4).settle()
	wantCtlRefusal(t, active, `loses the messages of the queue "single" in vhost "/", of which only `+leaver.Name, "forget_cluster_node", leaver.Name)
	c.run(active, "move_queue", "single", active.Name)
	c.run(active, "forget_cluster_node", leaver.Name, "--yes")
	c.waitAccepts(leaver, false)
	tr.flows()
	tr.settleConnected()
}

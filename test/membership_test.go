package test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

func TestOneNodeGrowsToFiveAndItsPartsAreReplaced(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithNodes(6), lab.WithoutStarting(), lab.WithConfig(func(node *lab.Node, config lab.Config) {
		if node.Name != "n5" {
			delete(config, "nodes")
		}
		if node.Name == "n2" || node.Name == "n3" {
			delete(config, "vip")
		}
	}))
	n1, n2, n3, n4, n5, n6 := c.Nodes[0], c.Nodes[1], c.Nodes[2], c.Nodes[3], c.Nodes[4], c.Nodes[5]
	first := n1.IPv4.String()
	n1.Configure(func(config lab.Config) { config.Set("resync_rate", "64KiB") })
	startAll(n1, n2, n3)
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true, Rate: 1000})
	bulk{t, c, "ballast", 64 << 10}.fill(64, anyRoom)

	// The second node dies while it copies, and the first must even restart without it.
	operate(t, n2, "join_cluster", first)
	waitWarning(c, n1, "pauses when either goes")
	c.WaitFor("n2 to be copying", func() bool { return rowOf(n1, n2).Resync != nil && strings.Contains(n2.Log(), "catching up") })
	n2.PowerOff()
	backlog.flows()
	n1.Stop()
	n1.Configure(func(config lab.Config) { delete(config, "resync_rate") })
	n1.Start()
	backlog.flows()
	n2.Start()

	// The third has data of its own.
	operate(t, n3, "add_vhost", "own")
	wantCtlRefusal(t, n3, `vhosts "own"`, "join_cluster", first)
	operate(t, n3, "join_cluster", "rabbit@"+first, "--yes")
	if aside, _ := filepath.Glob(filepath.Join(n3.DataDir, "set-aside", "*", "*.segment")); len(aside) == 0 {
		t.Fatal("nothing was set aside on n3")
	}
	must(t, os.RemoveAll(filepath.Join(n3.DataDir, "set-aside")))
	waitMembers(c, 2, n1, n2, n3)
	wantCtlRefusal(t, n3, "member of a cluster already", "join_cluster", first)

	// Neither a file with the VIP nor one with the members makes a node serve alone.
	startAll(n4, n5)
	waitReason(c, n4, "another broker answers")
	waitReason(c, n5, "has no seat for n5")
	operate(t, n4, "join_cluster", n2.IPv4.String())
	operate(t, n5, "join_cluster", first)
	active := waitMembers(c, 3, n1, n2, n3, n4, n5)
	wantCtlRefusal(t, n4, active.Name+" is active", "forget_cluster_node", active.Name)

	// Five outlive two, the founder among them. One is replaced under another name, and one under its own.
	lab.PowerOffAll(n1, n3)
	n3.Wipe()
	moved := subnetAddress(0, 33)
	n3.RemoveAddress(subnetAddress(0, 3))
	n3.AddAddress(moved)
	n3.Start()
	backlog.flows()
	n6.Start()
	waitReason(c, n6, "another broker answers")
	operate(t, n6, "join_cluster", n4.IPv4.String())
	c.WaitFor("n6 to be in sync", func() bool { return rowOf(n2, n6).InSync })
	operate(t, n5, "forget_cluster_node", "rabbit@n1")
	n1.Start()
	waitReason(c, n3, "took over")
	wantCtlRefusal(t, n3, "forget_cluster_node n3", "join_cluster", n4.IPv4.String())
	wantCtlRefusal(t, n5, "lowers min_copies from 3 to 2", "forget_cluster_node", "n3")
	operate(t, n5, "forget_cluster_node", "n3", "--yes")
	operate(t, n3, "join_cluster", n4.IPv4.String())
	if address := rowOf(n2, n3).Address; address != moved.Addr().String() {
		t.Errorf("n3 is at %s", address)
	}

	waitWarning(c, n1, "run agentctl reset here")
	wantCtlRefusal(t, n1, "agentctl reset", "join_cluster", n4.IPv4.String())
	operate(t, n1, "reset", "--yes")
	waitReason(c, n1, "another broker answers")
	n1.Kill()

	// A new disk finds its cluster, though its file names none.
	n2.Kill()
	n2.Wipe()
	n2.Start()
	active = waitMembers(c, 3, n2, n3, n4, n5, n6)

	// A live node leaves, and a new etcd is founded by those that remain, none of them a founder.
	leaving := c.Others(n1, active)[0]
	operate(t, leaving, "forget_cluster_node", leaving.Name, "--yes")
	waitWarning(c, leaving, "has forgotten this node")
	leaving.Kill()
	wipeEtcd(t, c.Others(n1, leaving)...)
	waitMembers(c, 2, c.Others(n1, leaving)...)
	backlog.flows()
	backlog.settle()
}

func TestPairWithAWitness(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithNodes(5), lab.WithoutStarting(), lab.WithConfig(func(node *lab.Node, config lab.Config) {
		maps.DeleteFunc(config["nodes"].(lab.Config), func(name string, _ any) bool { return (name > "n3") != (node.Name > "n3") })
		if node.Name <= "n3" {
			config.Set("witnesses", []string{"n1"})
		}
	}))
	witness, n2, n3, n4, n5 := c.Nodes[0], c.Nodes[1], c.Nodes[2], c.Nodes[3], c.Nodes[4]
	startAll(witness, n2, n3)
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true, Rate: 1000})
	first := waitMembers(c, 1, witness, n2, n3)
	operate(t, witness, "verify")

	first.PowerOff()
	backlog.flows()
	first.Start()
	waitMembers(c, 1, witness, n2, n3)
	wipeEtcd(t, witness, n2, n3)
	lost := waitMembers(c, 1, witness, n2, n3)
	backlog.flows()

	if _, _, err := connect(bounded(t), c, witness.IPv4); err == nil {
		t.Error("the witness accepts clients")
	}
	if segments, _ := filepath.Glob(filepath.Join(witness.DataDir, "*", "*.segment")); segments != nil {
		t.Errorf("the witness holds %v", segments)
	}

	// The majority is lost for good.
	survivor := c.Others(witness, lost)[0]
	survivor.Freeze()
	lab.PowerOffAll(lost, witness)
	survivor.Thaw()
	waitReason(c, survivor, "a quorum needs 2")
	operate(t, survivor, "failover", "--force", "--yes")
	startAll(n4, n5) // which list each other, and the cluster's floating addresses
	operate(t, survivor, "forget_cluster_node", witness.Name, "--yes")
	operate(t, survivor, "forget_cluster_node", lost.Name, "--yes")
	backlog.flows()

	waitReason(c, n4, "another broker answers")
	host := survivor.IPv4.String()
	wantCtlRefusal(t, n5, "join the second of those first", "join_cluster", host, "--witness")
	operate(t, n4, "join_cluster", host)
	waitWarning(c, n4, "pauses when either goes")
	c.WaitFor("n4 to have its vote", func() bool {
		status := statusOf(t, survivor)
		return status.EtcdLeader == n4.Name && len(status.Warnings) == 1
	})

	// Half of a pair moves, though etcd needs its vote to record that.
	n4.AddAddress(subnetAddress(0, 44))
	operate(t, n4, "change_node_address", n4.Name, subnetAddress(0, 44).Addr().String())
	n4.RemoveAddress(subnetAddress(0, 4))
	operate(t, n5, "join_cluster", host, "--witness")
	waitMembers(c, 1, survivor, n4, n5)
	survivor.PowerOff()
	backlog.flows()
	backlog.settle()
}

func TestMembershipOnAnExternalEtcd(t *testing.T) {
	t.Parallel()
	etcd := newEtcdServer(t)
	c := lab.New(t, etcd.option(), lab.WithPlainDisks(), lab.WithoutStarting(), lab.WithConfig(func(node *lab.Node, config lab.Config) {
		if node.Name != "n3" {
			delete(config["nodes"].(lab.Config), "n3")
		}
	}))
	etcd.serve(c)
	startAll(c.Nodes...)
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true, Rate: 1000})
	first, newcomer := c.WaitActive(), c.Nodes[2]
	second := c.Others(first, newcomer)[0]
	operate(t, newcomer, "join_cluster", second.IPv4.String())
	c.WaitHealthy()
	first.Kill()
	backlog.flows()
	operate(t, newcomer, "forget_cluster_node", first.Name, "--yes")
	c.WaitFor("a pair with no warning", func() bool {
		status := statusOf(t, second)
		return len(status.Nodes) == 2 && len(status.Warnings) == 0
	})
	c.WaitHealthy().Kill()
	backlog.flows()
	backlog.settle()
}

package test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

func TestFoundingWaitsForEveryNode(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithoutStarting())
	n1, n2, n3 := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	n1.Start()
	n2.Start()
	c.WaitFor("both to wait for n3", func() bool {
		return strings.HasPrefix(rowOf(n1, n1).Reason, "waiting for n3:") && strings.HasPrefix(rowOf(n1, n2).Reason, "waiting for n3:")
	})
	n3.Start()
	c.WaitHealthy()
}

func TestBlankNodeGetsAFullCopy(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true, BodyBytes: 8 << 10})
	blank := c.WaitHealthy()
	blank.Kill()
	blank.Wipe()
	blank.Start()
	c.WaitHealthy()

	// The messages must now come from its disk, and the takeover needs its vote in etcd.
	ctl(t, blank, "failover", "--to", blank.Name)
	_, etcdLeader := waitSettled(c)
	etcdLeader.Kill()
	backlog.flows()
	backlog.settle()
}

func TestTwoBlankNodesFoundNoRivalCluster(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	survivor := c.WaitHealthy()
	lab.KillAll(c.Nodes...)
	blanks := c.Others(survivor)
	for _, node := range blanks {
		node.Wipe()
		node.Start()
	}
	c.WaitFor("the blank nodes to wait", func() bool {
		return strings.HasPrefix(rowOf(blanks[0], blanks[1]).Reason, "waiting for "+survivor.Name+":")
	})
	survivor.Start()
	waitWarning(c, survivor, "waiting for the earlier disks of")
	if row := rowOf(survivor, blanks[0]); row.Role != control.RoleHalted || row.InSync {
		t.Errorf("a blank node should have joined as a stranger: %+v", row)
	}

	// They hold nothing, so they need no reset.
	ctl(t, blanks[0], "failover", "--force", "--yes")
	if c.WaitHealthy() != survivor {
		t.Error("the node with the best log was not the one forced")
	}
}

func TestLedgerNoticesLoss(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true})
	lab.KillAll(c.Nodes...)
	for _, node := range c.Nodes {
		node.Wipe()
		node.Start()
	}
	backlog.flows()
	report, err := backlog.Finish(bounded(t))
	must(t, err)
	if report.Lost < 300 || report.Err() == nil {
		t.Errorf("every disk was wiped, and the report is %+v", report)
	}
}

func TestDiskOfAnotherClusterIsIgnored(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	stray := c.Others(c.WaitHealthy())[0]
	lab.KillAll(c.Nodes...)
	kept := stray.DataDir + ".kept"
	must(t, os.Rename(stray.DataDir, kept))
	for _, node := range c.Nodes {
		node.Wipe()
		node.Start()
	}
	live := startTraffic(t, c, ledger.Options{})
	planned.endure(t, c, live, nil) // so that the new cluster's record is the later one

	stray.Kill()
	must(t, os.RemoveAll(stray.DataDir))
	must(t, os.Rename(kept, stray.DataDir))
	stray.Start()
	c.WaitFor("a warning", func() bool { return strings.Contains(stray.Log(), "belongs to another cluster") })
	live.flows()
	live.settle()
	if status := statusOf(t, stray); status.Epoch != 1 || status.Active != "" {
		t.Errorf("the stray disk has learnt from the other cluster: %+v", status)
	}
}

func TestDiskThatWentBackInTime(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true})
	victim := c.WaitHealthy()
	snapshot := victim.DataDir + ".snapshot"
	victim.Freeze()
	must(t, exec.Command("cp", "-a", victim.DataDir, snapshot).Run())
	victim.Thaw()
	planned.endure(t, c, backlog, nil)
	restore := func() {
		must(t, os.RemoveAll(victim.DataDir))
		must(t, exec.Command("cp", "-a", snapshot, victim.DataDir).Run())
	}

	// An active does not lead etcd, so the leader lives on, and finds the member
	// short of what it had acknowledged.
	if c.WaitHealthy() != victim {
		ctl(t, victim, "failover", "--to", victim.Name)
	}
	waitSettled(c)
	victim.ExpectedPanic = "tocommit(" // etcd's way of saying so
	victim.Kill()
	restore()
	victim.Start()
	waitSettled(c)
	backlog.flows()

	// When all restart, it is still in the in-sync set, and may take over.
	lab.KillAll(c.Nodes...)
	restore()
	startAll(c.Nodes...)
	waitSettled(c)
	backlog.flows()
	backlog.settle()
}

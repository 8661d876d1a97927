package test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

func TestFoundingWaitsForEveryNode(t *testing.T) {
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
	c := lab.New(t)
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true, BodyBytes: 8 << 10})
	blank := c.WaitHealthy()
	blank.Kill()
	blank.Wipe()
	blank.Start()
	c.WaitHealthy()

	// The messages must now come from its disk, and the takeover needs its vote in etcd.
	_, err := blank.Ctl("failover", "--to", blank.Name)
	must(t, err)
	_, etcdLeader := waitSettled(c)
	etcdLeader.Kill()
	backlog.flows()
	backlog.settle()
}

func TestTwoBlankNodesFoundNoRivalCluster(t *testing.T) {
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
	_, err := blanks[0].Ctl("failover", "--force", "--yes")
	must(t, err)
	if c.WaitHealthy() != survivor {
		t.Error("the node with the best log was not the one forced")
	}
}

func TestDamageIsMendedFromAPeer(t *testing.T) {
	c := lab.New(t, lab.WithConfig(func(_ *lab.Node, config lab.Config) { config.Set("scrub_interval", "1s") }))
	victim := c.Others(c.WaitHealthy())[0]
	_, err := victim.Ctl("add_vhost", "landmark")
	must(t, err)
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true})
	victim.Kill()

	segment := filepath.Join(victim.DataDir, "home", "00000001.segment")
	content, err := os.ReadFile(segment)
	must(t, err)
	offset := bytes.Index(content, []byte("landmark"))
	good := content[offset]
	content[offset] ^= 1
	must(t, os.WriteFile(segment, content, 0o600))
	victim.Start()
	c.WaitFor("the bit to be mended", func() bool {
		content, err := os.ReadFile(segment)
		return err == nil && content[offset] == good
	})

	c.WaitHealthy()
	_, err = victim.Ctl("failover", "--to", victim.Name)
	must(t, err)
	backlog.settle()
}

func TestLedgerNoticesLoss(t *testing.T) {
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

func TestNodeOutlastsItsDisk(t *testing.T) {
	// With no room kept free, a full disk fails writes before any alarm blocks them.
	c := lab.New(t, lab.WithConfig(func(_ *lab.Node, config lab.Config) { config.Set("disk_free_limit", 0) }))
	live, backlog := startBothKindsOfTraffic(t, c)
	for _, spoil := range []func(*lab.Node) func(){(*lab.Node).HangDisk, (*lab.Node).FillDisk} {
		for _, strikeActive := range []bool{true, false} {
			active, victim := waitSettled(c)
			if strikeActive {
				victim = active
			}
			mend := spoil(victim)
			c.WaitFor("the others to carry on, and to be told why", func() bool {
				other := c.Others(victim, active)[0]
				status := statusOf(t, other)
				return status.Active != "" && status.Active != victim.Name && !rowOf(other, victim).InSync &&
					strings.Contains(strings.Join(status.Warnings, "\n"), "the disk of "+victim.Name+" is not working")
			})
			live.flows()
			mend()
		}
	}
	c.WaitHealthy()
	live.settle()
	backlog.settle()
}

func TestDiskThatWentBackInTime(t *testing.T) {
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
		_, err := victim.Ctl("failover", "--to", victim.Name)
		must(t, err)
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
	for _, node := range c.Nodes {
		node.Start()
	}
	waitSettled(c)
	backlog.flows()
	backlog.settle()
}

package test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

// backUp copies entries of a stopped or frozen node's data directory, and returns what puts them back.
func backUp(t *testing.T, node *lab.Node, names ...string) (restore func()) {
	kept := t.TempDir()
	for _, name := range names {
		must(t, exec.Command("cp", "-a", "--sparse=always", filepath.Join(node.DataDir, name), kept).Run())
	}
	return func() {
		for _, name := range names {
			must(t, os.RemoveAll(filepath.Join(node.DataDir, name)))
			must(t, exec.Command("cp", "-a", filepath.Join(kept, name), node.DataDir).Run())
		}
	}
}

func TestEtcdThatWentBackInTime(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true})
	c.WaitHealthy()
	lab.KillAll(c.Nodes...)
	var restores []func()
	for _, node := range c.Nodes {
		restores = append(restores, backUp(t, node, "etcd"))
	}
	startAll(c.Nodes...)
	active, leader := waitSettled(c)

	// Every disk misses the swap that drops a node, so only the logs show that it is behind.
	behind := c.Others(active, leader)[0]
	for _, node := range c.Nodes {
		restores = append(restores, backUp(t, node, "record.json"))
	}
	behind.Kill()
	backlog.flows()
	backlog.flows()
	lab.KillAll(active, leader)
	for _, restore := range restores {
		restore()
	}

	startAll(behind, leader)
	status := waitWarning(c, behind, "etcd has gone back")
	c.WaitFor("only the third node to be awaited", func() bool {
		status = statusOf(t, behind)
		return slices.Equal(status.Awaited, []string{active.Name})
	})
	if status.Active != "" {
		t.Errorf("%s took over before all had compared", status.Active)
	}
	active.Start()
	c.WaitHealthy()
	backlog.flows()
	backlog.settle()
}

func TestEtcdThatWasWiped(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true})
	// First on a majority, under an active that goes on running, and then everywhere.
	for _, wiped := range [][]*lab.Node{c.Others(c.WaitHealthy()), c.Nodes} {
		wipeEtcd(t, wiped...)
		waitSettled(c)
		backlog.flows()
	}
	backlog.settle()
}

func TestForcingANodeFromOutsideTheSet(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithConfig(func(_ *lab.Node, config lab.Config) { config.Set("min_copies", 1) }))
	active, _ := waitSettled(c)
	forced, other := c.Others(active)[0], c.Others(active)[1]
	ctl(t, active, "add_vhost", "kept")
	wantCtlRefusal(t, forced, active.Name+" is active", "failover", "--force", "--yes")

	// The others keep their votes in etcd while they fall out of the set.
	for _, node := range []*lab.Node{forced, other} {
		node.Signal(syscall.SIGSTOP)
	}
	waitDropped(c, active, forced, other)
	ctl(t, active, "add_vhost", "displaced")
	active.PowerOff()
	lab.KillAll(forced, other)
	startAll(forced, other)
	c.WaitFor("nobody to take over", func() bool { return strings.HasPrefix(rowOf(other, forced).Reason, "not taking over") })

	wantCtlRefusal(t, other, "needs "+active.Name+" to be off", "failover", "--force", forced.Name)
	ctl(t, other, "failover", "--force", forced.Name, "--yes")
	if vhosts, err := other.Ctl("list_vhosts", "-s"); err != nil || vhosts != "/\nkept\n" {
		t.Errorf("the virtual hosts are %q, %v", vhosts, err)
	}
	active.Start()
	waitWarning(c, other, "displaced messages on "+active.Name)
	if c.WaitHealthy() != forced {
		t.Errorf("%s is no longer active", forced.Name)
	}
}

func TestRevivingASurvivor(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true})
	old := c.WaitHealthy()
	survivor, replaced := c.Others(old)[0], c.Others(old)[1]
	wantCtlRefusal(t, survivor, "needs no reset", "reset", "--yes")
	survivor.Freeze() // so that it is still in the set when the others go
	old.PowerOff()
	replaced.PowerOff()
	survivor.Thaw()

	waitReason(c, survivor, "a quorum needs 2")
	wantCtlRefusal(t, survivor, "This revives the cluster on "+survivor.Name, "failover", "--force")
	ctl(t, survivor, "failover", "--force", "--yes")
	survivor.PowerOff()
	survivor.Start()
	backlog.flows()
	if status := waitWarning(c, survivor, "min_copies is lowered to 1"); status.MinCopiesSetting != 2 || status.Generation != 2 {
		t.Errorf("the status is %+v", status)
	}

	replaced.Wipe()
	startAll(old, replaced)
	waitWarning(c, survivor, "run agentctl reset on "+old.Name)
	waitWarning(c, old, "revived on "+survivor.Name)
	wantCtlRefusal(t, old, "add --yes", "reset")
	ctl(t, old, "reset", "--yes")
	waitWarning(c, survivor, "displaced messages on "+old.Name)
	aside, err := filepath.Glob(filepath.Join(old.DataDir, "set-aside", "*", "*.segment"))
	if err != nil || len(aside) == 0 {
		t.Fatalf("no segment was set aside: %v", err)
	}
	must(t, os.RemoveAll(filepath.Join(old.DataDir, "set-aside")))

	// With no warning left, min_copies is back, and all have a vote.
	waitSettled(c)
	survivor.PowerOff()
	backlog.flows()
	backlog.settle()
}

func TestForcingAnActiveThatCanConfirmNothing(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithConfig(func(_ *lab.Node, config lab.Config) { config.Set("min_copies", 3) }))
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true})
	active, leader := waitSettled(c)
	wantCtlRefusal(t, active, active.Name+" is active", "failover", "--force", active.Name, "--yes")
	c.Others(active, leader)[0].PowerOff()
	c.WaitFor("the active to be stuck", func() bool { return strings.HasPrefix(rowOf(active, active).Reason, "confirming nothing") })
	ctl(t, leader, "failover", "--force", active.Name, "--yes")
	waitWarning(c, active, "min_copies is lowered to 2")
	backlog.flows()
	backlog.settle()
}

func TestRivalRevivals(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	c.WaitHealthy()
	kept, rival, follower := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	follower.PowerOff()
	kept.Isolate()
	for _, node := range []*lab.Node{kept, rival} {
		waitReason(c, node, "a quorum needs 2")
		ctl(t, node, "failover", "--force", "--yes")
		ctl(t, node, "add_vhost", node.Name)
	}
	follower.Wipe()
	follower.Start()
	c.WaitFor("the blank node to join the rival", func() bool { return rowOf(rival, follower).InSync })

	c.Heal()
	for _, node := range []*lab.Node{rival, follower} {
		waitWarning(c, node, "revived both on "+rival.Name+" and on "+kept.Name)
		ctl(t, node, "reset", "--yes")
	}
	c.WaitHealthy()
	if vhosts, err := rival.Ctl("list_vhosts", "-s"); err != nil || vhosts != "/\n"+kept.Name+"\n" {
		t.Errorf("the virtual hosts are %q, %v", vhosts, err)
	}
	waitWarning(c, kept, "displaced messages on "+rival.Name)
}

func TestDisksThatFillTogetherCauseNoTakeover(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	active, _ := waitSettled(c)
	before := statusOf(t, active)
	var frees []func()
	for range 2 { // the second takes the ballast's room
		for _, node := range append([]*lab.Node{active}, c.Others(active)...) {
			frees = append(frees, node.FillDisk())
		}
		for _, node := range c.Nodes {
			c.WaitFor(node.Name+" to give up its ballast", func() bool { return node.DiskUse("ballast") == 0 })
		}
	}
	for _, node := range c.Nodes {
		c.WaitFor(node.Name+" to log its alarm, which takes a second", func() bool { return strings.Contains(node.Log(), "disk alarm: "+node.Name) })
		node.SignalEtcd(syscall.SIGKILL)
	}
	for _, free := range frees {
		free()
	}
	waitSettled(c) // so every etcd member is back
	if after := statusOf(t, active); after.Epoch != before.Epoch {
		t.Errorf("the epoch went from %d to %d", before.Epoch, after.Epoch)
	}
}

func TestPublishersAreToldOfMissingCopies(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithConfig(func(_ *lab.Node, config lab.Config) { config.Set("min_copies", 3) }))
	active, leader := waitSettled(c)
	ctx := bounded(t)
	conn, channel, err := connect(ctx, c, lab.VIP4.Addr())
	must(t, err)
	notices := conn.NotifyBlocked(make(chan amqp.Blocking, 2))
	publishing, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for publishing.Err() == nil && channel.Publish("", "nowhere", false, false, amqp.Publishing{}) == nil {
			time.Sleep(50 * time.Millisecond)
		}
	}()

	missing := c.Others(active, leader)[0]
	missing.Kill()
	if notice := <-notices; !notice.Active || !strings.Contains(notice.Reason, "min_copies is 3") {
		t.Fatalf("the publisher was told %+v", notice)
	}
	// It returns with its copy deleted, and with another setting.
	files, err := filepath.Glob(filepath.Join(missing.DataDir, "home", "*"))
	must(t, err)
	for _, file := range files {
		if filepath.Base(file) != "disk-id" {
			must(t, os.RemoveAll(file))
		}
	}
	missing.Configure(func(config lab.Config) { config.Set("min_copies", 2) })
	missing.Start()
	if notice, open := <-notices; !open || notice.Active {
		t.Fatalf("the publisher was told %+v", notice)
	}
	waitWarning(c, active, "it is 3 on "+active.Name+" and 2 on "+missing.Name)
}

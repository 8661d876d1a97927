package test

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/test/internal/lab"
)

func TestABackupUnderLoadIsRestoredOntoOtherAddresses(t *testing.T) {
	t.Parallel()
	old, file := lab.New(t, lab.WithPlainDisks()), filepath.Join(t.TempDir(), "warren.backup")
	var current atomic.Pointer[lab.Cluster]
	current.Store(old)
	// While the gate is shut, the ledger's clients cannot connect.
	var shut atomic.Bool
	run, err := ledger.Start(bounded(t), ledger.Options{
		URLs: []string{urlOf(lab.VIP4.Addr())}, Queue: "ledger", HoldConsumer: true, Rate: 2000, BodyBytes: 1 << 10,
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			c := current.Load()
			if shut.Load() {
				return nil, net.ErrClosed
			} else if c != old {
				address = netip.AddrPortFrom(lab.VIP6.Addr(), 5672).String()
			}
			return c.Client.DialContext(ctx, network, address)
		},
	})
	must(t, err)
	t.Cleanup(func() { _ = run.Close(context.Background()) })
	backlog := traffic{Run: run, t: t}
	backlog.flows()
	passive := old.Others(old.WaitHealthy())[0]
	backUp := func(args ...string) admin.Backup {
		return ctlJSON[admin.Backup](t, passive, append([]string{"backup", file}, args...)...)
	}
	wantExport := func(source string, messages uint64) {
		t.Helper()
		out := ctl(t, passive, "export", source, "--queue", "ledger")
		if got := uint64(strings.Count(out, "\n")); got != messages {
			t.Errorf("%s exports %d messages, want %d", source, got, messages)
		}
	}

	underLoad := backUp()
	backlog.flows()
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Errorf("want a file that only its owner may read, got %v, %v", info, err)
	}
	wantExport(file, underLoad.Messages)
	wantCtlRefusal(t, passive, "--yes", "backup", file)
	wantCtlRefusal(t, passive, `has queues "ledger"`, "restore", file)
	wantCtlRefusal(t, passive, "warrend is running", "export")

	// The ledger wants every message that was ever confirmed, so the last backup is of a cluster without clients.
	shut.Store(true)
	ctl(t, passive, "failover")
	old.WaitHealthy()
	last := backUp("--yes")
	if underLoad.Messages < 300 || last.Messages <= underLoad.Messages {
		t.Errorf("the backups have %d and %d messages", underLoad.Messages, last.Messages)
	}
	lab.KillAll(old.Nodes...)
	wantExport(passive.DataDir, last.Messages)

	fresh := lab.New(t, lab.WithPlainDisks(), lab.WithIPv6(), lab.WithConfig(func(_ *lab.Node, config lab.Config) {
		config.Set("default_pass", "replaced by the backup's")
	}))
	passive = fresh.Others(fresh.WaitActive())[0]
	whole, err := os.ReadFile(file)
	must(t, err)
	must(t, os.WriteFile(file+".part", whole[:len(whole)-1], 0o600))
	wantCtlRefusal(t, passive, "cut short", "restore", file+".part")
	ctl(t, passive, "restore", file)

	fresh.WaitHealthy().Kill()
	current.Store(fresh)
	shut.Store(false)
	backlog.flows()
	backlog.settle()
}

func TestBackupVerifyAndExportCoverMirroredQueues(t *testing.T) {
	t.Parallel()
	c, file := newActiveCluster(t, lab.WithPlainDisks()), filepath.Join(t.TempDir(), "warren.backup")
	others := c.Others(c.WaitHealthy())
	master, mirror := others[0], others[1]
	publishAll(t, c.Cluster, "ha", "mendable", "later")
	publishAll(t, c.Cluster, "plain", "on home")
	c.place("ha", master)
	wantMessages := func(source string) {
		t.Helper()
		if out := c.run(mirror, "export", source); strings.Count(out, "\n") != 3 || !strings.Contains(out, `"payload":"mendable"`) {
			t.Errorf("%s exports %s", source, out)
		}
	}
	c.run(mirror, "backup", "--skip-down", file)
	wantMessages(file)

	segments, err := filepath.Glob(filepath.Join(mirror.DataDir, "queues", "*", "*.segment"))
	must(t, err)
	for _, segment := range segments {
		content, err := os.ReadFile(segment)
		if must(t, err); bytes.Contains(content, []byte("mendable")) {
			must(t, flipBit(segment, int64(bytes.Index(content, []byte("mendable")))))
		}
	}
	out := c.run(master, "verify")
	if !strings.Contains(out, "Mirrored queues: 3 copies") || !strings.Contains(out, mirror.Name+`: queue "ha" in vhost "/": 1 block repaired`) {
		t.Errorf("agentctl verify said %s", out)
	}
	wantCtlRefusal(t, mirror, "warrend is running", "export", filepath.Dir(segments[0]))
	lab.KillAll(c.Nodes...)
	wantMessages(mirror.DataDir)

	fresh := newActiveCluster(t, lab.WithPlainDisks())
	follower := fresh.Others(fresh.WaitHealthy())[0]
	fresh.run(follower, "clear_policy", "ha") // the backup has it too
	fresh.run(follower, "restore", file)
	fresh.waitAllAccept()
	fresh.place("ha", follower)
	demandAll(t, publishAll(t, fresh.Cluster, "ha"), "ha", "mendable", "later")
}

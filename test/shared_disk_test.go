package test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

// socket is a fence agent that switches nothing. It confirms a node off only while the test has left a file to say so.
const socket = `#!/bin/sh
cd "$(dirname "$0")"
while IFS== read -r key value; do case $key in action) action=$value ;; nodename) node=$value ;; esac; done
case $action in
off) [ -e "$node.off" ] ;;
status) [ ! -e "$node.off" ] || exit 2 ;;
esac
`

type onSAN struct {
	*fenced
	*lab.SAN
}

// newOnSAN does not start the nodes.
func newOnSAN(t *testing.T) onSAN {
	f := newFenced(t)
	must(t, os.WriteFile(f.path("socket"), []byte(socket), 0o700))
	for _, node := range f.Nodes {
		node.Configure(func(c lab.Config) {
			c.Set("fence.socket.agent", f.path("socket"))
			c.Set("timeouts.lease", "4s") // since each lapse on a busy machine moves the disk
		})
	}
	return onSAN{f, lab.NewSAN(f.Cluster)}
}

func (s onSAN) waitWarning(asked *lab.Node, phrase string) control.Status {
	s.t.Helper()
	return waitWarning(s.Cluster, asked, phrase)
}

func (s onSAN) demandMountedOn(nodes ...*lab.Node) {
	s.t.Helper()
	for _, node := range s.Nodes {
		if want := slices.Contains(nodes, node); node.MountsSAN() != want {
			s.t.Fatalf("%s has the shared disk mounted: %t", node.Name, !want)
		}
	}
}

func TestSharedDiskCarriesTheLedgerAndIsLeftForReplication(t *testing.T) {
	t.Parallel()
	s := newOnSAN(t)
	s.MakeForeign()
	s.boot(s.Nodes...)

	t.Log("nobody serves until the disk is formatted, and one that holds anything needs force")
	n1 := s.Nodes[0]
	s.waitWarning(n1, "run agentctl format_shared_disk")
	s.refused(n1, "holds data of the type ext4", "format_shared_disk", "--yes")
	s.refused(n1, "destroys data of the type ext4", "format_shared_disk", "--force")
	s.demandMountedOn()
	s.ctl(n1, "format_shared_disk", "--force", "--yes")
	first := s.WaitHealthy()
	second := s.Others(first)[0]
	second.CacheSAN()
	live := startTraffic(t, s.Cluster, ledger.Options{Rate: 500})
	s.demandMountedOn(first)

	t.Log("the commands know of it")
	s.refused(second, "in use by "+first.Name, "format_shared_disk", "--force", "--yes")
	s.refused(second, "run agentctl leave_shared_disk first", "mode", "active-active")
	s.ctl(second, "safe_to_stop", first.Name)
	s.ctl(second, "backup", s.path("backup"))
	if found := verify(t, second); !found.Sound || len(found.Copies) != 1 || found.Copies[0].Node != first.Name || found.Copies[0].Bytes == 0 {
		t.Errorf("agentctl verify found %+v", found)
	}

	t.Log("a planned failover moves the mount")
	s.ctl(first, "failover", "--to", second.Name)
	live.flows()
	s.demandMountedOn(second)

	t.Log("a killed daemon is waited for, and excuses itself when it is back")
	s.WaitHealthy()
	second.Kill()
	s.waitBlocked(first, second)
	second.Start()
	live.flows()

	t.Log("a node that loses its power blocks the takeover until it is confirmed off")
	lost := s.WaitHealthy()
	asked := s.Others(lost)[0]
	lost.PowerOff()
	s.waitBlocked(asked, lost)
	s.demandMountedOn()
	s.ctl(asked, "fence", "--confirm", "--yes", lost.Name)
	live.flows()
	lost.Start()

	t.Log("a device that confirms it needs no operator")
	lost = s.WaitHealthy()
	lost.PowerOff()
	must(t, os.WriteFile(s.path(lost.Name+".off"), nil, 0o600))
	s.demandMountedOn(s.WaitActive(lost))
	live.flows()

	t.Log("the cluster moves to its own disks, which a node that was away learns")
	s.ctl(s.Others(lost, s.WaitActive(lost))[0], "leave_shared_disk", "--yes")
	live.flows()
	s.demandMountedOn()
	s.boot(lost)
	left := s.WaitHealthy()
	s.waitWarning(left, "remove it on each node")
	for _, node := range append(s.Others(left), left) {
		node.Configure(func(c lab.Config) { delete(c, "shared_disk") })
		node.Stop()
		node.Start()
		s.WaitHealthy()
	}
	s.ctl(left, "mode", "active-active")
	live.flows()
	live.settle()
	if found := verify(t, left); !found.Sound || len(found.Copies) != 3 || statusOf(t, left).MinCopies != 2 {
		t.Errorf("agentctl verify found %+v, and the status is %+v", found, statusOf(t, left))
	}
}

func TestSharedDiskThatIsStaleForeignOrHungIsNotServedFrom(t *testing.T) {
	t.Parallel()
	s := newOnSAN(t)
	s.boot(s.Nodes...)
	n1 := s.Nodes[0]
	s.waitWarning(n1, "run agentctl format_shared_disk")
	s.ctl(n1, "format_shared_disk", "--yes")
	s.WaitHealthy()
	publishAll(t, s.Cluster, "orders", "early")
	park := func() {
		active := s.WaitHealthy()
		s.ctl(active, "maintenance", "on")
		active.Stop()
		s.demandMountedOn()
		for _, node := range s.Others(active) {
			node.Stop()
		}
	}
	resume := func() {
		s.boot(s.Nodes...)
		s.WaitFor("maintenance to end", func() bool { _, err := n1.Ctl("maintenance", "off"); return err == nil })
	}

	t.Log("a new etcd keeps the cluster on its disk")
	park()
	rollBack := s.Snapshot()
	for _, node := range s.Nodes {
		must(t, os.RemoveAll(filepath.Join(node.DataDir, "etcd")))
	}
	resume()
	s.WaitHealthy()
	publishAll(t, s.Cluster, "orders", "late")

	t.Log("another file system is not mounted")
	park()
	s.MakeForeign()
	resume()
	for _, node := range s.Nodes {
		s.waitWarning(n1, node.Name+" cannot use the shared disk: /dev/loop")
	}
	wantFindings(t, n1, "failure disk: is not this cluster's disk")
	s.refused(n1, "gives up every message and definition", "format_shared_disk", "--force")
	s.demandMountedOn()

	t.Log("a snapshot is refused, until an operator accepts the loss")
	for _, node := range s.Nodes {
		node.Stop()
	}
	rollBack()
	s.boot(s.Nodes...)
	for _, node := range s.Nodes {
		if status := s.waitWarning(n1, "agentctl cleanup "+node.Name+", or accept the loss"); status.Active != "" {
			t.Fatalf("%s serves from a snapshot", status.Active)
		}
	}
	s.WaitFor("the forcing", func() bool {
		_, _ = n1.Ctl("failover", "--force", "--yes") // which is refused until the last lease has run out
		return statusOf(t, n1).Active != ""
	})
	s.WaitHealthy()
	demandAll(t, publishAll(t, s.Cluster, "orders", "last"), "orders", "early", "last")

	t.Log("a node that cannot unmount stays listed, and asks to be fenced")
	hung := s.Others(s.WaitHealthy())[0]
	hung.Configure(func(c lab.Config) { c.Set("shared_disk.timeout", "3s") })
	hung.Stop()
	hung.Start()
	s.WaitFor(hung.Name+" to take over", func() bool {
		_, _ = hung.Ctl("failover", "--to", hung.Name)
		return rowOf(hung, hung).Role == control.RoleActive
	})
	s.WaitHealthy()
	release := hung.HangSAN()
	s.waitBlocked(s.Others(hung)[0], hung)
	s.demandMountedOn(hung)
	release()
	s.demandMountedOn(s.WaitActive(hung))
}

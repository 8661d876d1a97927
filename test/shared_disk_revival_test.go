package test

import (
	"testing"

	"github.com/warrenmq/warren/agent/ledger"
)

// The survivor is away for the last takeovers, so the disk has seen epochs that it has not.
func TestRevivingAClusterOnASharedDisk(t *testing.T) {
	t.Parallel()
	s := newOnSAN(t)
	s.boot(s.Nodes...)
	s.waitWarning(s.Nodes[0], "run agentctl format_shared_disk")
	s.ctl(s.Nodes[0], "format_shared_disk", "--yes")
	old := s.WaitHealthy()
	survivor, other := s.Others(old)[0], s.Others(old)[1]
	backlog := startTraffic(t, s.Cluster, ledger.Options{Rate: 200, HoldConsumer: true})
	survivor.Stop()
	for range 2 {
		s.ctl(old, "failover", "--to", other.Name)
		s.ctl(old, "failover", "--to", old.Name)
	}
	backlog.flows()
	old.PowerOff()
	other.PowerOff()
	survivor.Start()

	t.Log("the revived node mounts nothing until each absent one is confirmed off")
	waitReason(s.Cluster, survivor, "a quorum needs 2")
	s.refused(survivor, "serves from the shared disk as it finds it", "failover", "--force")
	s.refused(survivor, "agentctl fence --confirm", "failover", "--force", "--yes")
	for _, absent := range s.Others(survivor) {
		s.waitBlocked(survivor, absent)
		s.demandMountedOn()
		s.ctl(survivor, "fence", "--confirm", "--yes", absent.Name)
	}
	backlog.flows()
	s.demandMountedOn(survivor)

	t.Log("two old nodes that can reach it rejoin by themselves, although they are a majority")
	s.boot(old, other)
	s.WaitFor("both to be in sync", func() bool {
		s.demandMountedOn(survivor)
		return rowOf(survivor, old).InSync && rowOf(survivor, other).InSync
	})
	waitSettled(s.Cluster)
	for _, next := range s.Others(survivor) {
		s.ctl(survivor, "failover", "--to", next.Name)
		backlog.flows()
		s.demandMountedOn(next)
	}
	backlog.settle()
}

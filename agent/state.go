package agent

import (
	"cmp"
	"fmt"
	"net/netip"
	"reflect"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// This file is what the agent's goroutines share. The report within it is all that peers learn of the node.

// state is what the agent's goroutines share.
type state struct {
	// report is what peers are told.
	report gossip.Report
	// snapshot is etcd's latest answer, to a request that was sent at askedAt.
	snapshot etcd.Snapshot
	askedAt  time.Time
	// ledEpoch is the last that this process has started to lead.
	ledEpoch uint64
	// etcdTrouble says why the local member is down.
	etcdTrouble error
	// revivedAs is a later generation that the external etcd has shown.
	revivedAs *gossip.Generation
	// portTrouble and vipTrouble say which of the roster's addresses this node cannot use.
	portTrouble, vipTrouble error
	// configuredVIPs are the file's, as it was last read.
	configuredVIPs []netip.Prefix
	// passiveTrouble says why a passive that should serve clients does not.
	passiveTrouble error
	// reloadTrouble says why the last reload failed.
	reloadTrouble error
	// unfitUntil keeps a node that has just failed to serve from trying again at once.
	unfitUntil time.Time
	unfit      string
	// unswept is set until the node has looked for leftover resources, and holding while a term may run them.
	unswept, holding bool
	// tails are what the volume has set aside. setAside has those that are still
	// there, and the volumes that a reset has moved.
	tails, setAside []string
	// queuesAside is what forced takeovers have displaced from mirrored queues.
	queuesAside   []string
	storeWarnings []string
	// These are what is wrong with the disk.
	probeTrouble, copyTrouble, roomTrouble error

	shared sharedState
}

// diskTrouble is nil while the disk works.
func (s state) diskTrouble() error {
	if err := cmp.Or(s.roomTrouble, s.probeTrouble, s.copyTrouble, s.shared.trouble); err != nil {
		return fmt.Errorf("the disk of %s is not working: %w", s.report.Member.Node, err)
	}
	return nil
}

// unfitBecause says why the node should not take over, or is empty.
func (s state) unfitBecause() string {
	if err := cmp.Or(s.diskTrouble(), s.portTrouble, s.vipTrouble); err != nil {
		return err.Error()
	}
	if unfit := s.unfitForDisk(); unfit != "" {
		return unfit
	}
	if time.Now().Before(s.unfitUntil) {
		return s.unfit
	}
	return s.uncleanBecause()
}

func (a *agent) current() state {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.state
}

// update changes the state, and tells the peers at once if that concerns them.
func (a *agent) update(change func(*state)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := a.state.report
	change(&a.state)

	report := &a.state.report
	report.Eligible = report.Role != control.RoleJoining && report.Role != control.RoleHalted && report.Role != control.RoleWitness && !a.isStopping() && a.state.unfitBecause() == ""
	report.DiskTrouble, report.Shared.Unusable = "", a.state.diskUnusable()
	if err := a.state.diskTrouble(); err != nil {
		report.DiskTrouble = err.Error()
	}
	if report.Record.Epoch != before.Record.Epoch {
		report.Trust, report.Successor = gossip.Unsure, ""
	}
	if a.state.copyTrouble != nil && report.Trust == gossip.Trusts { // with its copy closed, it no longer watches the active
		report.Trust = gossip.Unsure
	}
	if !reflect.DeepEqual(before, *report) {
		a.mesh.Publish(*report)
		a.changes.announce()
	}
}

func (a *agent) isStopping() bool {
	select {
	case <-a.stopping:
		return true
	default:
		return false
	}
}

// learnRecord takes a record from any source that goes by the same charter. All of them
// were once in etcd, and only a swap there changes anything, so a stale one does no harm.
func (a *agent) learnRecord(charter *gossip.Charter, record replicate.Record) {
	volume, ours := a.volume.Load(), false
	a.update(func(s *state) {
		if ours = s.report.Charter.Etcd() == charter.Etcd(); ours && record.Serial > s.report.Record.Serial {
			s.report.Record = record
		}
	})
	if ours && volume != nil {
		volume.Learn(record)
	}
}

// view returns the cluster as this node sees it, with the newest record that anyone has.
func (a *agent) view() gossip.View {
	view := gossip.View{Self: a.current().report, Peers: a.mesh.Peers()}
	for _, peer := range view.Peers {
		if peer.Report.Record.Serial > view.Self.Record.Serial {
			a.learnRecord(peer.Report.Charter, peer.Report.Record)
			view.Self = a.current().report
		}
	}
	return view
}

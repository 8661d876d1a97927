package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/membership"
	"github.com/warrenmq/warren/agent/internal/mesh"
)

// This file keeps a node on the newest roster. A member stores a roster before it
// acts on it or passes it on, so its disk names every node that it has shipped a block to.

type membershipState struct {
	current atomic.Pointer[gossip.Roster]

	// mu is held while a roster is stored and applied.
	mu sync.Mutex
	// invitation stands in for [nodes] on a blank node that has been told of its seat.
	invitation *gossip.Roster

	// asked is set from a join_cluster until the node has its charter.
	asked atomic.Bool

	// changing lets the active make one change at a time.
	changing sync.Mutex
}

// roster is the cluster's membership as this node knows it.
func (a *agent) roster() *gossip.Roster { return a.members.current.Load() }

func configuredRoster(cfg *config.Config) *gossip.Roster {
	roster := &gossip.Roster{VIPs: slices.SortedFunc(slices.Values(cfg.VIP.Addresses), netip.Prefix.Compare)}
	for _, name := range slices.Sorted(maps.Keys(cfg.Nodes)) {
		roster.Seats = append(roster.Seats, gossip.Seat{Name: name, Address: cfg.Nodes[name], Witness: slices.Contains(cfg.Witnesses, name)})
	}
	return roster
}

// storedRoster is called with members.mu held, or before anything else runs.
func (a *agent) storedRoster() *gossip.Roster {
	if identity := a.dir.Identity(); identity.Charter != nil {
		return identity.Roster
	} else if a.members.invitation != nil {
		return a.members.invitation
	}
	return configuredRoster(a.cfg)
}

// updateRoster makes a change to what storedRoster returns, and applies the outcome.
func (a *agent) updateRoster(change func() error) error {
	a.members.mu.Lock()
	defer a.members.mu.Unlock()
	if err := change(); err != nil {
		return err
	}
	roster := a.storedRoster()
	if roster.Serial > 0 && !roster.Equal(a.roster()) {
		a.Log.Info("the cluster is "+roster.String(), "roster", roster.Serial)
	}
	a.members.current.Store(roster)
	a.mesh.Follow(roster)
	if volume := a.volume.Load(); volume != nil {
		volume.SetCopies(roster.Copies())
		volume.SetMinCopies(a.minCopies())
	}
	var portTrouble, vipTrouble error
	if err := a.mesh.ListenOnly(a.peerListenAddress()); err != nil {
		portTrouble = fmt.Errorf("%s cannot listen for its peers: %w; if it has moved, run agentctl change_node_address on another node or, if all have, agentctl renumber on each", a.cfg.Node, err)
	}
	if err := a.floating.follow(a.ownVIPs()); err != nil {
		vipTrouble = fmt.Errorf("%s cannot hold a floating address, and so cannot take over: %w; if no node can, correct vip.addresses and run agentctl renumber on each", a.cfg.Node, err)
	}
	a.update(func(s *state) {
		s.report.Roster, s.report.MinCopies, s.portTrouble, s.vipTrouble = roster, a.minCopies(), portTrouble, vipTrouble
	})
	return nil
}

// applyRoster brings the node's parts into line with the stored roster.
func (a *agent) applyRoster() { _ = a.updateRoster(func() error { return nil }) }

func (a *agent) minCopies() int { return a.cfg.MinCopiesOf(a.roster().Copies()) }

// learnRoster takes a roster from any source that goes by the same charter.
func (a *agent) learnRoster(charter *gossip.Charter, roster *gossip.Roster) error {
	if !supersedes(charter, roster, a.current().report) {
		return nil
	}
	return a.updateRoster(func() error {
		identity := a.dir.Identity()
		switch {
		case identity.Charter.Etcd() != charter.Etcd() || roster.Serial <= identity.Roster.Serial:
			return nil
		case !roster.Keeps(identity.Roster.Seat(a.cfg.Node)):
			a.update(func(s *state) { s.report.Forgotten = true }) // which nextTransition acts on
			return nil
		}
		return a.dir.Update(func(id *datadir.Identity) {
			if id.Charter.Etcd() == charter.Etcd() { // a transition may have come between
				id.Roster = roster
			}
		})
	})
}

func supersedes(charter *gossip.Charter, roster *gossip.Roster, own gossip.Report) bool {
	return charter != nil && roster.Follows(own.Roster) && !own.Forgotten && charter.Etcd() == own.Charter.Etcd()
}

// followRoster learns from the heartbeats, and tries again what could not be applied.
func (a *agent) followRoster(ctx context.Context) {
	troubled := func() bool {
		var failed error // the probe and the disk alarm say what is wrong
		for _, peer := range a.mesh.Peers() {
			failed = cmp.Or(failed, a.learnRoster(peer.Report.Charter, peer.Report.Roster))
		}
		s := a.current()
		return cmp.Or(failed, s.portTrouble, s.vipTrouble) != nil
	}
	for a.awaitChange(ctx, troubled) {
		pause(ctx, probeInterval)
		a.applyRoster()
	}
}

// greeted hears from a member that has dialled this node, and that this node may not know.
func (a *agent) greeted(greeting mesh.Greeting) {
	if a.current().report.Charter != nil {
		_ = a.learnRoster(greeting.Charter, greeting.Roster) // it is offered again at the next connection
	} else if greeting.Roster.Has(a.cfg.Node) {
		_ = a.updateRoster(func() error {
			if !a.members.invitation.Follows(greeting.Roster) {
				a.members.invitation = greeting.Roster
			}
			return nil
		})
	}
}

// rosterWarnings are about the membership, and about a file that says otherwise.
func (a *agent) rosterWarnings(view gossip.View) []string {
	self, s := view.Self, a.current()
	warnings := membership.Warnings(self)
	for _, trouble := range []error{s.portTrouble, s.vipTrouble} {
		if trouble != nil {
			warnings = append(warnings, trouble.Error())
		}
	}
	for report := range view.Current {
		if report.Roster.Serial == self.Roster.Serial && !report.Roster.Equal(self.Roster) && report.Charter.Etcd() == self.Charter.Etcd() {
			warnings = append(warnings, a.cfg.Problem("nodes", "the cluster is %s on %s and %s on %s; make [nodes], witnesses and [vip] the same on every node",
				self.Roster, a.cfg.Node, report.Roster, report.Member.Node).Error())
		}
	}
	if len(s.configuredVIPs) > 0 && !slices.Equal(s.configuredVIPs, self.Roster.VIPs) {
		warnings = append(warnings, a.cfg.Problem("vip.addresses", "it is %v, but the cluster's are %v, and those count; correct the file and run agentctl reload, or use agentctl add_vip and remove_vip",
			s.configuredVIPs, self.Roster.VIPs).Error())
	}
	return warnings
}

package election

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file is rule 10.

// ForceFacts is what a node knows besides the reports.
type ForceFacts struct {
	// EtcdAnswers is set if it has just done so, and Leased if it said that the
	// record's primary holds its lease.
	EtcdAnswers, Leased bool
	// Stuck is set if this node leads, and has been unable to confirm for a while.
	Stuck bool
}

// BestLog names the node in touch that would lose the least if it were forced.
func BestLog(view gossip.View) string {
	if ranked := byLog(view); len(ranked) > 0 {
		return ranked[0].Member.Node
	}
	return view.Self.Member.Node
}

// Force says what forcing this node would do. The error is the reason for a refusal.
func Force(view gossip.View, facts ForceFacts) (control.ForcePlan, error) {
	self := view.Self
	trusted := facts.EtcdAnswers && Doubt(view) == ""
	if err := cmp.Or(unforceable(view), stillLed(view, facts), needless(view, trusted, facts.Stuck)); err != nil {
		return control.ForcePlan{}, err
	}
	plan := control.ForcePlan{
		Node: self.Member.Node, Revive: !trusted, Record: self.Record.Serial,
		BestLog: BestLog(view), MustBeOff: []string{}, Loss: loss(view, trusted, facts.Stuck),
	}
	for _, report := range byLog(view) {
		if !self.Record.OnSharedDisk() {
			plan.Logs = append(plan.Logs, control.LogEnd{Node: report.Member.Node, Epoch: report.Log.LastEpoch, Block: report.Log.End})
		}
	}
	for _, peer := range view.Peers {
		// Without etcd, any node may have become primary unseen.
		if peer.Contact == gossip.Silent && (plan.Revive && !self.Roster.Seat(peer.Name).Witness || peer.Name == self.Record.Primary.Node) {
			plan.MustBeOff = append(plan.MustBeOff, peer.Name)
		}
	}
	return plan, nil
}

func unforceable(view gossip.View) error {
	for _, peer := range view.Peers {
		if peer.Contact == gossip.Unknown {
			return fmt.Errorf("%s is still listening for %s; try again in a moment", view.Self.Member.Node, peer.Name)
		}
		if peer.Foreign != nil && peer.Foreign.Number >= view.Self.Charter.Generation.Number {
			return fmt.Errorf("the cluster was revived on %s, and %s runs that generation; run agentctl reset on %s to join it", peer.Foreign.By, peer.Name, view.Self.Member.Node)
		}
	}
	switch self := view.Self; {
	case self.Forgotten:
		return fmt.Errorf("%s has been forgotten by its cluster; to save its messages, see agentctl export", self.Member.Node)
	case self.Roster.Seat(self.Member.Node).Witness:
		return fmt.Errorf("%s is a witness, and holds no messages; force a node that does", self.Member.Node)
	case self.DiskTrouble != "":
		return errors.New(self.DiskTrouble)
	case self.Log == nil:
		return fmt.Errorf("%s has no copy of the volume open: %s", self.Member.Node, self.Reason)
	case self.Log.Partial:
		return fmt.Errorf("%s was still getting its first copy, and has too little of it to serve; force another node", self.Member.Node)
	}
	return nil
}

func stillLed(view gossip.View, facts ForceFacts) error {
	if facts.Stuck {
		return nil
	}
	const advice = "use agentctl failover without --force or, if it can confirm nothing, stop it or force that node itself"
	primary := view.Self.Record.Primary.Node
	if leader, found := view.Find(func(r gossip.Report) bool { return r.Claims != 0 && r.Claims == r.Record.Epoch }); found {
		return fmt.Errorf("%s is active; %s", leader.Member.Node, advice)
	}
	if witness, found := view.Find(func(r gossip.Report) bool { return r.Trust == gossip.Trusts }); found {
		return fmt.Errorf("%s still hears the active, %s; %s", witness.Member.Node, witness.Record.Primary.Node, advice)
	}
	if facts.EtcdAnswers && facts.Leased {
		return fmt.Errorf("%s still holds its lease in etcd; stop it, and try again once that has run out", primary)
	}
	return nil
}

// needless refuses what the cluster is about to do by itself, with no loss.
func needless(view gossip.View, etcdTrusted, stuck bool) error {
	if etcdTrusted {
		if candidates := Candidates(view); len(candidates) > 0 && !stuck && !tooFewToServe(view) {
			return fmt.Errorf("there is no need: %s is in sync, and takes over by itself", candidates[0])
		}
		return nil
	}
	if Doubt(view) != "" {
		if comparison := Compare(view); comparison.Awaited == nil && !comparison.Stuck {
			return errors.New("there is no need: all nodes are in touch, and are putting etcd's record back by themselves")
		}
		return nil
	}
	if view.Self.Charter.External() && view.Self.Superseded == nil {
		return errors.New("the external etcd does not answer, and even a forced node needs it: bring it back or, if it is lost, name another in etcd.endpoints and restart")
	}
	voteless := nodesWithout(view, func(r gossip.Report) bool {
		return r.Charter != nil && r.EtcdData == gossip.EtcdDataKept && r.DiskTrouble == "" && r.Superseded == nil
	})
	if voters := view.Nodes() - len(voteless); voters >= view.Majority() {
		return fmt.Errorf("there is no need: %d of %d nodes are up, so etcd should answer soon; if it never does, stop all nodes but one, and force that one", voters, view.Nodes())
	}
	return nil
}

func loss(view gossip.View, etcdTrusted, stuck bool) string {
	self := view.Self
	switch name, log := self.Member.Node, self.Log; {
	case self.Record.OnSharedDisk():
		return sharedLoss(self)
	case log.End == 0:
		return fmt.Sprintf("Every message, queue and user is lost: the copy on %s is empty.", name)
	case stuck:
		return fmt.Sprintf("%s leads, but can confirm nothing without the rest of %s. If they hold confirmed messages after its block %d, those are lost.", name, self.Record.InSync, log.End)
	case etcdTrusted && self.Record.InSync.Has(self.Member):
		return fmt.Sprintf("Nothing is lost, since %s is in sync. It will confirm messages on its own disk alone, until other nodes have caught up.", name)
	case etcdTrusted || !self.Record.InSync.Has(self.Member):
		return fmt.Sprintf("Whatever %s confirmed after block %d is lost, and messages acknowledged since then come again: %s is not in sync.", self.Record.InSync, log.End, name)
	default:
		return fmt.Sprintf("%s was in sync at epoch %d, the last that it knows of. If the others carried on without it, whatever they confirmed after block %d is lost.", name, self.Record.Epoch, log.End)
	}
}

// Revive returns the charter of a new generation, whose etcd and in-sync set are
// this node alone. The id must be random.
func Revive(view gossip.View, id string) *gossip.Charter {
	self := view.Self
	number := self.Charter.Generation.Number
	if self.Superseded != nil {
		number = self.Superseded.Number
	}
	first := newestRecord(view).Forced(self.Member)
	return &gossip.Charter{
		Cluster:    self.Charter.Cluster,
		Generation: gossip.Generation{Number: number + 1, ID: id, By: self.Member.Node},
		Prefix:     self.Charter.Prefix,
		Founders:   slices.Clone(first.InSync),
		First:      first,
		Roster:     self.Roster,
	}
}

// Superseding returns a later generation than this node's, if any node knows of one.
func Superseding(view gossip.View) *gossip.Generation {
	own := view.Self.Charter.Generation.Number
	for _, peer := range view.Peers {
		for _, other := range []*gossip.Generation{peer.Foreign, peer.Report.Superseded} {
			if other != nil && other.Number > own {
				return other
			}
		}
	}
	return nil
}

// Reset says what resetting this node would do. The error is the reason for a refusal.
func Reset(view gossip.View) (control.ResetPlan, error) {
	self := view.Self
	if self.Charter == nil {
		return control.ResetPlan{}, fmt.Errorf("%s is blank already", self.Member.Node)
	}
	target := self.Superseded
	for _, peer := range view.Peers {
		// Of two revivals with the same number, the operator chooses.
		if peer.Foreign != nil && peer.Foreign.Number >= self.Charter.Generation.Number {
			target = peer.Foreign
		}
	}
	if self.Forgotten || target == nil && len(view.Peers) == 0 {
		return control.ResetPlan{Node: self.Member.Node}, nil
	}
	if target == nil {
		return control.ResetPlan{}, fmt.Errorf("%s is a member of its cluster's latest generation, so it needs no reset; to take it out, run agentctl forget_cluster_node %[1]s first", self.Member.Node)
	}
	return control.ResetPlan{Node: self.Member.Node, Generation: target.Number, RevivedOn: target.By}, nil
}

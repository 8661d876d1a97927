// Package election decides who founds a cluster and who takes over, and says
// why. Its functions are pure. A wrong Decision can cost a needless failover but
// never a message: that rests on the volume's record alone. Compare and Force are
// for when the record is lost or is to be overruled, and messages do rest on them.
//
// Start at [Decide], which a passive calls for each view. The active calls [Successor], [Relocate] and
// [Recover] to learn whom to hand over to. [Found] is rule 7, [Compare] rule 9 and [Force] rule 10.
package election

import (
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// Observation is what a passive knows.
type Observation struct {
	gossip.View
	// Unleased is set if etcd has just said that nobody holds the lease for the record.
	Unleased bool
	// EtcdAnswers is set if it has just done so.
	EtcdAnswers bool
	// ByLeaseOnly is set if there are managed resources. A primary that is not heard
	// is then left alone until its lease has expired, and so has stopped fencing others.
	ByLeaseOnly bool
	// Rejoining is set just after this node has regained its quorum, when the
	// link to the primary may be the next to come back.
	Rejoining bool
	// OutOfTouch is set if it has heard too few nodes, for a while, to know the operators' orders.
	OutOfTouch bool
	// Unfit says why this node is not eligible.
	Unfit string
	// VacantFor is how long decisions about this record have been Vacant.
	VacantFor time.Duration
	// Turn is how long each candidate has before the next may try.
	Turn time.Duration
}

// Decision is what a passive should do.
type Decision struct {
	Trust gossip.Trust
	// Vacant says that somebody should take over, and TakeOver that this node should.
	Vacant, TakeOver bool
	// KeepOldPrimary is set if the old primary is well, and can stay in the in-sync set.
	KeepOldPrimary bool
	Reason         string
}

// Decide is called by a node that does not lead.
func Decide(o Observation) Decision {
	o.Unleased = o.Unleased && !tooFewToServe(o.View)
	record, decision := o.Self.Record, judgePrimary(o)
	if decision.Trust != gossip.Trusts && Doubt(o.View) != "" {
		return Decision{Trust: decision.Trust, Reason: Compare(o.View).Reason}
	}
	if ahead, found := o.Find(func(r gossip.Report) bool { return r.Promised > record.Epoch }); found {
		if !o.HasQuorum() {
			return Decision{Reason: "waiting: " + lackOfQuorum(o.View)}
		}
		return Decision{Reason: fmt.Sprintf("waiting for etcd to show the record of epoch %d, which %s has met", ahead.Promised, ahead.Member.Node)}
	}
	if decision.Vacant {
		return chooseSuccessor(o, decision)
	}
	return decision
}

// judgePrimary decides whether the post is vacant. If it is, Reason says only why.
func judgePrimary(o Observation) Decision {
	record := o.Self.Record
	name := record.Primary.Node
	primary := o.Peer(name)
	switch report := primary.Report; {
	case record.Epoch == 0 && !o.Unleased:
		return Decision{Reason: "waiting for etcd to start"}
	case record.Epoch == 0:
		return Decision{Vacant: true, Reason: "the cluster is new"}
	case o.Self.Charter != nil && record.Serial == o.Self.Charter.First.Serial:
		return Decision{Vacant: true, KeepOldPrimary: true, Reason: newEtcd(o.Self.Charter)}
	case name == o.Self.Member.Node:
		return judgeResignation(record, o.Self)
	case primary.Contact == gossip.Unknown || primary.Contact == gossip.Silent && o.Rejoining:
		return Decision{Reason: "listening for " + name}
	case primary.Contact != gossip.Heard:
		return judgeAbsence(o, primary)
	case report.Member != record.Primary:
		return judgeResignation(record, report)
	case report.Claims == record.Epoch || report.Record.Epoch < record.Epoch && !o.Unleased:
		// A node may learn of a record before the winner's own report arrives.
		return Decision{Trust: gossip.Trusts, Reason: following(o.Self)}
	default:
		return judgeResignation(record, report)
	}
}

func newEtcd(charter *gossip.Charter) string {
	if charter.Refounded == 0 {
		return "an operator revived the cluster"
	}
	return "the nodes put etcd's record back"
}

func following(self gossip.Report) string {
	if !self.Record.InSync.Has(self.Member) {
		return fmt.Sprintf("catching up with %s", self.Record.Primary.Node)
	}
	if self.Replaying {
		return fmt.Sprintf("following %s, and still replaying the backlog", self.Record.Primary.Node)
	}
	return fmt.Sprintf("following %s", self.Record.Primary.Node)
}

// judgeResignation needs no second opinion, since the primary's node itself says that it does not lead.
func judgeResignation(record replicate.Record, primary gossip.Report) Decision {
	name := record.Primary.Node
	decision := Decision{Trust: gossip.Doubts, Vacant: true, KeepOldPrimary: primary.Eligible}
	switch {
	case primary.Member != record.Primary:
		decision.KeepOldPrimary, decision.Reason = false, name+" has a new disk"
	case primary.Successor == name:
		decision.Reason = name + " restarted the service"
	case primary.Successor != "":
		decision.Reason = fmt.Sprintf("%s handed over to %s", name, primary.Successor)
	default:
		decision.Reason = fmt.Sprintf("%s no longer leads epoch %d", name, record.Epoch)
	}
	if primary.Resigned != "" {
		decision.Reason += ": " + primary.Resigned
	}
	return decision
}

func judgeAbsence(o Observation, primary gossip.Peer) Decision {
	symptom := primary.Name + " is silent"
	if primary.Contact == gossip.Refusing {
		symptom = primary.Name + " refuses connections"
	}
	doubters, witness := 1, ""
	for _, peer := range o.Peers {
		if peer.Contact != gossip.Heard || peer.Report.Record.Epoch != o.Self.Record.Epoch {
			continue
		}
		switch peer.Report.Trust {
		case gossip.Doubts:
			doubters++
		case gossip.Trusts:
			witness = peer.Name
		}
	}

	decision := Decision{Trust: gossip.Doubts}
	switch {
	case o.ByLeaseOnly && !o.Unleased && o.EtcdAnswers:
		decision.Reason = fmt.Sprintf("waiting: %s, but with managed resources its lease must expire first", symptom)
	case o.ByLeaseOnly && !o.Unleased && o.HasQuorum():
		decision.Reason = fmt.Sprintf("waiting: %s, but etcd does not answer", symptom)
	case doubters >= o.Majority():
		decision.Vacant, decision.Reason = true, fmt.Sprintf("%s, and %d of %d nodes agree", symptom, doubters, o.Nodes())
	case witness != "":
		decision.Reason = fmt.Sprintf("waiting: %s here, but %s still hears it", symptom, witness)
	case o.breaksTie() && primary.Contact == gossip.Refusing:
		decision.Vacant, decision.Reason = true, symptom+", and the external etcd breaks the tie"
	case o.breaksTie() && !o.Unleased:
		decision.Reason = fmt.Sprintf("waiting: %s, but still holds its lease in the external etcd", symptom)
	case !o.HasQuorum() && !o.Unleased:
		decision.Reason = "waiting: " + lackOfQuorum(o.View)
	case o.Unleased && o.Settled():
		decision.Vacant, decision.Reason = true, symptom+", and its lease has expired"
	default:
		decision.Reason = fmt.Sprintf("waiting: %s, but only %d of %d nodes agree", symptom, doubters, o.Nodes())
	}
	return decision
}

func chooseSuccessor(o Observation, decision Decision) Decision {
	self, why := o.Self, decision.Reason
	candidates := Candidates(o.View)
	rank := slices.Index(candidates, self.Member.Node)
	switch {
	case !self.Record.InSync.Has(self.Member):
		decision.Reason = fmt.Sprintf("not taking over, although %s: only %s hold every message", why, self.Record.InSync)
		if gossip.Names(self.Record.InSync, self.Member.Node) {
			decision.Reason += ", and that means this node's earlier disk"
		}
	case rank < 0:
		decision.Reason = fmt.Sprintf("not taking over, although %s: %s", why, whyNoCandidate(o))
	case !o.HasQuorum() && !o.Unleased && !o.breaksTie():
		decision.Reason = "waiting: " + lackOfQuorum(o.View)
	case o.OutOfTouch && len(self.Record.InSync) > 1: // a revived node is alone, and no order could prefer another
		decision.Reason = fmt.Sprintf("not taking over, although %s: this node hears too few others to know whether maintenance or standby is on", why)
	case o.VacantFor < time.Duration(rank)*o.Turn:
		decision.Reason = fmt.Sprintf("waiting for %s to take over: %s", candidates[0], why)
	default:
		decision.TakeOver = true
		if movedTo(o.View) == self.Member.Node {
			decision.Reason = "an operator asked, as " + why
		}
	}
	return decision
}

func lackOfQuorum(view gossip.View) string {
	return fmt.Sprintf("this node is in touch with %d of %d nodes, and a quorum needs %d", view.InTouch(), view.Nodes(), view.Majority())
}

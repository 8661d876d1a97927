package election

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

// Candidates lists the nodes that may take a vacant post, in the order of their
// turns: a named successor, then the others from the best place to the worst, and
// last a primary that named another. In maintenance there are no others.
func Candidates(view gossip.View) []string {
	record, successor := view.Self.Record, namedSuccessor(view)
	var first, middle, last []string
	for _, report := range ready(view) {
		name, isPrimary := report.Member.Node, report.Member == record.Primary
		// The service stays where an operator has forced it or, by maintenance, has left it.
		pinned := isPrimary && (view.InMaintenance() || justRevived(view.Self))
		switch {
		case view.OnStandby(name) && !pinned:
		case name == successor:
			first = append(first, name)
		case isPrimary && successor != "":
			last = append(last, name)
		case pinned || !view.InMaintenance() || record.Epoch == 0:
			middle = append(middle, name)
		}
	}
	return slices.Concat(first, middle, last)
}

// HandoverTargets lists the nodes that the primary could hand over to, the best first.
func HandoverTargets(view gossip.View) []gossip.Report {
	return slices.DeleteFunc(ready(view), func(r gossip.Report) bool {
		return r.Member == view.Self.Record.Primary || view.OnStandby(r.Member.Node) || r.EtcdTrouble != ""
	})
}

// ready lists the in-sync nodes that are heard and eligible, the best first. Seniority breaks a tie.
func ready(view gossip.View) (reports []gossip.Report) {
	for _, member := range view.Self.Record.InSync {
		if report, heard := view.Find(func(r gossip.Report) bool { return r.Member == member }); heard && report.Eligible {
			reports = append(reports, report)
		}
	}
	slices.SortStableFunc(reports, func(a, b gossip.Report) int {
		return cmp.Or(cmp.Compare(drawbacks(a), drawbacks(b)), cmp.Compare(b.Priority, a.Priority))
	})
	return reports
}

// drawbacks is 0 for a node with none. Each outweighs all that are after it.
func drawbacks(r gossip.Report) (weight int) {
	for _, has := range []bool{r.EtcdTrouble != "", r.LinkTrouble != "", r.Barred(), r.Unreached, r.Replaying} {
		if weight *= 2; has {
			weight++
		}
	}
	return weight
}

// namedSuccessor is the choice of an operator, or else of the primary. It may be the primary itself.
func namedSuccessor(view gossip.View) string {
	record := view.Self.Record
	primary, _ := view.Find(func(r gossip.Report) bool { return r.Member == record.Primary && r.Record.Epoch == record.Epoch })
	return cmp.Or(movedTo(view), primary.Successor)
}

func movedTo(view gossip.View) string {
	if move := view.Order(gossip.Move); move.Epoch == view.Self.Record.Epoch {
		return move.To
	}
	return ""
}

func justRevived(self gossip.Report) bool {
	return self.Charter != nil && self.Record.Serial == self.Charter.First.Serial && self.Record.Epoch > 0 && self.Record.ForcedAt == self.Record.Epoch
}

// whyNoCandidate is about this node, which is in sync.
func whyNoCandidate(o Observation) string {
	switch name := o.Self.Member.Node; {
	case !o.Self.Eligible:
		return o.Unfit
	case o.OnStandby(name):
		return fmt.Sprintf("%s is on standby until agentctl unstandby %[1]s", name)
	default:
		return fmt.Sprintf("maintenance is on, so the service waits for %s, or for agentctl failover", o.Self.Record.Primary.Node)
	}
}

// MoveTo checks the node that an operator wants to take a vacant post in
// maintenance, or chooses one if wanted is empty. The error is the reason for a refusal.
func MoveTo(view gossip.View, wanted string) (string, error) {
	for _, target := range HandoverTargets(view) {
		if name := target.Member.Node; wanted == "" || wanted == name {
			return name, nil
		}
	}
	switch {
	case wanted == "":
		return "", errNoOther(view)
	case view.OnStandby(wanted):
		return "", errOnStandby(wanted)
	default:
		return "", fmt.Errorf("%q is not among the nodes that are in sync and ready to take over: see agentctl status", wanted)
	}
}

func errOnStandby(node string) error {
	return fmt.Errorf("%s is on standby: run agentctl unstandby %[1]s first", node)
}

func errWithoutEtcd(report gossip.Report) error {
	return fmt.Errorf("%s cannot use the external etcd (%s), so run agentctl doctor", report.Member.Node, report.EtcdTrouble)
}

func errNoOther(view gossip.View) error {
	const none = "no other node is in sync and ready to take over"
	for _, report := range ready(view) {
		switch name := report.Member.Node; {
		case report.Member == view.Self.Record.Primary:
		case view.OnStandby(name):
			return fmt.Errorf("%s, but for %s, which is on standby", none, name)
		case report.EtcdTrouble != "":
			return fmt.Errorf("%s: %w", none, errWithoutEtcd(report))
		}
	}
	return errors.New(none)
}

// MayStandBy refuses to put the active on standby while it has nobody to hand over to.
func MayStandBy(view gossip.View, node string) error {
	if active, served := view.Active(); served && active.Member.Node == node && !view.InMaintenance() && len(HandoverTargets(view)) == 0 {
		return fmt.Errorf("nothing was changed: %s is active, and %w; to stop the service, stop warrend there", node, errNoOther(view))
	}
	return nil
}

package election

import (
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

// Patience is how long a reason to move must have lasted.
type Patience struct {
	// Network covers the time between two nodes' noticing the same change.
	Network time.Duration
	// Failback is zero if priority alone never moves the service.
	Failback time.Duration
}

// Move is the active's wish to end its term. The zero Move is a wish to carry on.
type Move struct {
	// To is the active itself for a restart.
	To     string
	Reason string
	// After is how long the wish must last.
	After time.Duration
	// Failure is set if the move adds to the active's fail count.
	Failure bool
}

// Relocate is called by the active. It looks for a reason to hand over unasked.
func Relocate(view gossip.View, patience Patience) Move {
	self := view.Self
	name := self.Member.Node
	if view.InMaintenance() {
		return Move{}
	}
	for _, target := range linkedTargets(view) {
		to := target.Member.Node
		switch {
		case self.DiskTrouble != "":
			return Move{To: to, Reason: self.DiskTrouble, Failure: true}
		case self.Shared.Detached:
			return Move{To: to, Reason: name + " has lost its own DRBD disk", Failure: true}
		case view.OnStandby(name):
			return Move{To: to, Reason: name + " is on standby"}
		case target.LinkTrouble != "":
		case self.LinkTrouble != "" && (!self.Barred() || !target.Barred()):
			return Move{To: to, Reason: self.LinkTrouble, After: patience.Network, Failure: true}
		case target.Barred() || target.Unreached:
		case self.Unreached:
			return Move{To: to, Reason: fmt.Sprintf("%s reaches none of its ping targets, and %s does", name, to), After: patience.Network, Failure: true}
		case target.Etcd.ID == 0 && self.Etcd.ID != 0: // it may be cut off from etcd, and each failback would then be an outage
		case patience.Failback > 0 && target.Priority > self.Priority && target.Failures == nil && !target.Replaying:
			return Move{To: to, Reason: fmt.Sprintf("%s has a higher priority, and has been ready for %s", to, patience.Failback), After: patience.Failback}
		}
	}
	return Move{}
}

// Recover is called by the active once it has counted a failure. From the threshold
// on it never moves to a node that is barred too, so a fault that follows the
// service takes it to each node once. There it is restarted only if mayRetry is set.
func Recover(view gossip.View, failure string, mayRetry bool) Move {
	name := view.Self.Member.Node
	if view.InMaintenance() {
		return Move{}
	}
	if !view.Self.Barred() {
		return Move{To: name, Reason: failure}
	}
	if to, found := unbarredTarget(view); found {
		return Move{To: to, Reason: fmt.Sprintf("its fail count has reached %d: %s", view.Self.Failures.Count, failure)}
	}
	if mayRetry {
		return Move{To: name, Reason: "no other node is a better place: " + failure}
	}
	return Move{}
}

// LastResort reports whether the active is barred, and has no better node to go to.
func LastResort(view gossip.View) bool {
	_, found := unbarredTarget(view)
	return view.Self.Barred() && (!found || view.InMaintenance())
}

func unbarredTarget(view gossip.View) (string, bool) {
	for _, target := range HandoverTargets(view) {
		if !target.Barred() && (target.LinkTrouble == "" || view.Self.LinkTrouble != "") {
			return target.Member.Node, true
		}
	}
	return "", false
}

// linkedTargets are those whose copies the active is in touch with.
func linkedTargets(view gossip.View) []gossip.Report {
	return slices.DeleteFunc(HandoverTargets(view), func(r gossip.Report) bool {
		return !inReach(view.Self, r.Member.Node)
	})
}

package election

import (
	"fmt"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

// PlacementWarnings are about what keeps the service from a node, or on it.
func PlacementWarnings(view gossip.View) (warnings []string) {
	for report := range view.Current {
		name := report.Member.Node
		if report.LinkTrouble != "" {
			warnings = append(warnings, report.LinkTrouble)
		}
		if report.Unreached {
			warnings = append(warnings, name+" reaches none of its ping targets")
		}
		if report.Barred() {
			warnings = append(warnings, fmt.Sprintf("%s has reached migration_threshold, and is the last choice for the service: mend the cause, and run agentctl cleanup %[1]s", name))
		}
		if report.Unheeded != "" {
			warnings = append(warnings, report.Unheeded)
		}
	}
	if active, served := view.Active(); served && view.OnStandby(active.Member.Node) && !view.InMaintenance() && len(HandoverTargets(view)) == 0 {
		warnings = append(warnings, active.Member.Node+" is on standby, and serves only until another node can take over")
	}
	return warnings
}

// Outlook tells an operator who has given an order what the cluster will do now.
// It is empty if a node serves, and another would take over from it.
func Outlook(view gossip.View) string {
	active, served := view.Active()
	name := active.Member.Node
	switch {
	case !served:
		return "No node serves: " + view.Self.Reason + "."
	case view.InMaintenance() && view.OnStandby(name):
		return name + " is on standby, but serves until maintenance is off, or until agentctl failover."
	case view.InMaintenance():
		return "If " + name + " fails or is stopped, no node takes over unless you run agentctl failover."
	case view.OnStandby(name):
		return name + " is on standby, and serves only until another node can take over."
	case len(HandoverTargets(view)) == 0 && view.Nodes() > 1:
		return "If " + name + " fails, no other node can take over."
	}
	return ""
}

package custody

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// Obstacle says why a takeover must wait for a fence that this node cannot expect
// to see: its own, or one that needs an operator. It is empty if there is none.
func Obstacle(view gossip.View) string {
	if stuck := view.Self.Custody.Stuck; stuck != "" {
		return fmt.Sprintf("%s must be fenced first, because %s", view.Self.Member.Node, stuck)
	}
	if waiting, found := view.Find(func(r gossip.Report) bool { return r.Custody.Blocked != nil && r.Role != control.RoleActive }); found {
		return waiting.Custody.Blocked[0]
	}
	return ""
}

// Warnings are what the nodes in touch have to say about resources and fencing.
func Warnings(view gossip.View, isWitness func(node string) bool) (warnings []string) {
	own := names(view.Self)
	for report := range view.Current {
		node := report.Member.Node
		warnings = slices.Concat(warnings, report.Custody.Blocked, report.Custody.Troubles)
		if report.Custody.Stuck != "" {
			warnings = append(warnings, fmt.Sprintf("%s must be fenced, because %s; if you stop that by hand first, it need not be", node, report.Custody.Stuck))
		}
		if theirs := names(report); !slices.Equal(own, theirs) && !isWitness(node) && !isWitness(view.Self.Member.Node) {
			warnings = append(warnings, fmt.Sprintf("the managed resources are %v on %s and %v on %s; make [[resources]] the same on every node, and restart those that you change",
				own, view.Self.Member.Node, theirs, node))
		}
	}
	return warnings
}

func names(report gossip.Report) (names []string) {
	for _, resource := range report.Custody.Resources {
		if resource.Name != config.SharedDiskName { // which is compared with the settings
			names = append(names, resource.Name)
		}
	}
	return names
}

// Troubles has one sentence for each device that has failed any of one node's checks.
func Troubles(checks []control.FenceCheck) (troubles []string) {
	var first []control.FenceCheck
	nodes := map[string][]string{}
	for _, check := range checks {
		if check.Trouble == "" {
			continue
		}
		if nodes[check.Device] == nil {
			first = append(first, check)
		}
		nodes[check.Device] = append(nodes[check.Device], check.Node)
	}
	for _, check := range first {
		troubles = append(troubles, fmt.Sprintf("on %s, the fence device %s fails its check for %s: %s; mend that, and run agentctl fence --test",
			check.From, check.Device, english.WordSeries(nodes[check.Device], "and"), check.Trouble))
	}
	return troubles
}

// Moving reports whether resources are on their way to another node, with no operator needed.
func Moving(view gossip.View) bool {
	_, busy := view.Find(func(r gossip.Report) bool {
		stopping := slices.ContainsFunc(r.Custody.Resources, func(s control.ResourceStatus) bool { return s.State == control.ResourceStopping })
		return stopping || r.Custody.Resources != nil && (r.Role == control.RolePromoting || r.Successor != "")
	})
	return busy && Obstacle(view) == ""
}

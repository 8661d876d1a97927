package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
)

// Status is a summary, a table of the nodes, and a paragraph for each other thing that there is to say.
func Status(status control.Status) string {
	return summary(status) + "\n" + nodeTable(status) + resources(status.Resources) +
		paragraph(append(resyncs(status.Nodes), Verifying(status)...)) +
		placement(status) + mixedVersions(status.Nodes) + certificates(status.Nodes) + warnings(status.Warnings)
}

// paragraph is the lines below a blank one, or nothing.
func paragraph(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "\n" + strings.Join(lines, "\n") + "\n"
}

func summary(status control.Status) string {
	var text strings.Builder
	fmt.Fprintf(&text, "active: %s   epoch: %d   quorum: %s", Escape(cmp.Or(status.Active, "none")), status.Epoch, yesOrNo(status.Quorum))
	if status.SharedDisk != "" {
		fmt.Fprintf(&text, "   shared disk: %s", Escape(status.SharedDisk))
	} else {
		fmt.Fprintf(&text, "   min_copies: %d", status.MinCopies)
	}
	if status.MinCopiesSetting != 0 {
		fmt.Fprintf(&text, " (set to %d)", status.MinCopiesSetting)
	}
	if status.Generation > 1 {
		fmt.Fprintf(&text, "   generation: %d", status.Generation)
	}
	if etcd := status.ExternalEtcd; etcd != nil && etcd.Answers {
		text.WriteString("   external etcd: answers")
	} else if etcd != nil {
		text.WriteString("   external etcd: no answer")
	}
	text.WriteString("\n")
	if status.Mirroring != nil {
		text.WriteString(modeCounts(*status.Mirroring))
	}
	return text.String()
}

func nodeTable(status control.Status) string {
	rows := [][]string{{"NODE", "ROLE", "IN SYNC", "LAG", "VIP", "REASON"}}
	for _, node := range status.Nodes {
		inSync := "unknown"
		if node.Witness {
			inSync = "-"
		} else if status.InSyncKnown {
			inSync = yesOrNo(node.InSync)
		}
		rows = append(rows, []string{cell(node.Name), cell(role(node)), inSync, lag(node.LagBlocks), cell(strings.Join(node.VIPs, ",")), cell(node.Reason)})
	}
	return Table(rows, true)
}

func resyncs(nodes []control.NodeStatus) (lines []string) {
	for _, node := range nodes {
		if node.Resync != nil {
			lines = append(lines, fmt.Sprintf("resync of %s: %s", Escape(node.Name), resync(*node.Resync)))
		}
	}
	return lines
}

func certificates(nodes []control.NodeStatus) string {
	var expiries []string
	for _, node := range nodes {
		if node.Certificate != nil {
			expiries = append(expiries, Escape(node.Name)+" "+Date(node.Certificate.Expires))
		}
	}
	if expiries == nil {
		return ""
	}
	return "\ncertificates expire: " + strings.Join(expiries, "   ") + "\n"
}

func warnings(all []string) string {
	var lines []string
	for _, warning := range all {
		lines = append(lines, "warning: "+Escape(warning))
	}
	return paragraph(lines)
}

// mixedVersions is empty unless the nodes that are heard differ, as during an upgrade.
func mixedVersions(nodes []control.NodeStatus) string {
	var listed []string
	distinct := map[string]bool{}
	for _, node := range nodes {
		if node.Version != "" {
			listed, distinct[node.Version] = append(listed, Escape(node.Name+" "+node.Version)), true
		}
	}
	if len(distinct) < 2 {
		return ""
	}
	return "\nversions: " + strings.Join(listed, "   ") + "\n"
}

func resync(r control.Resync) string {
	text := share(r.DoneBytes, r.TotalBytes)
	if r.SecondsLeft != nil {
		text += fmt.Sprintf(" at %s/s, %s left", size(r.BytesPerSecond), time.Duration(*r.SecondsLeft)*time.Second)
	}
	return text
}

func lag(blocks *uint64) string {
	switch {
	case blocks == nil:
		return "-"
	case *blocks == 0:
		return "0"
	}
	return english.Plural(int(*blocks), "block", "")
}

func role(node control.NodeStatus) string {
	if node.Standby {
		return string(node.Role) + " (standby)"
	}
	return string(node.Role)
}

// placement is the paragraph of a status about maintenance, priorities and fail counts.
func placement(status control.Status) string {
	var lines, priorities []string
	if status.Maintenance {
		lines = append(lines, fmt.Sprintf("maintenance is on since %s UTC: nothing is moved, restarted or fenced until agentctl maintenance off", timestamp(status.MaintenanceSince)))
	}
	for _, node := range status.Nodes {
		if node.Priority != 0 {
			priorities = append(priorities, fmt.Sprintf("%s %d", Escape(node.Name), node.Priority))
		}
	}
	if priorities != nil {
		lines = append(lines, "priorities: "+strings.Join(priorities, "   "))
	}
	for _, node := range status.Nodes {
		if f := node.Failures; f != nil {
			lines = append(lines, Escape(fmt.Sprintf("fail count of %s: %d, last at %s UTC: %s", node.Name, f.Count, timestamp(f.At), f.Last)))
		}
	}
	return paragraph(lines)
}

// resources is a table below a blank line, or nothing.
func resources(all []control.ResourceStatus) string {
	if len(all) == 0 {
		return ""
	}
	rows := [][]string{{"RESOURCE", "STATE", "NODE"}}
	for _, r := range all {
		rows = append(rows, []string{cell(r.Name), cell(string(r.State)), cell(r.Node)})
	}
	return "\n" + Table(rows, true)
}

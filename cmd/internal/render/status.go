package render

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
)

// Status is a summary line, a table of the nodes, and the warnings.
func Status(status control.Status) string {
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
	text.WriteString("\n")

	table := newTable(&text)
	fmt.Fprintln(table, "NODE\tROLE\tIN SYNC\tLAG\tVIP\tREASON")
	for _, node := range status.Nodes {
		inSync := "unknown"
		if node.Witness {
			inSync = "-"
		} else if status.InSyncKnown {
			inSync = yesOrNo(node.InSync)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", cell(node.Name), cell(role(node)),
			inSync, lag(node.LagBlocks), cell(strings.Join(node.VIPs, ",")), cell(node.Reason))
	}
	_ = table.Flush()
	text.WriteString(resources(status.Resources))

	gap := "\n"
	for _, node := range status.Nodes {
		if node.Resync != nil {
			fmt.Fprintf(&text, "%sresync of %s: %s\n", gap, Escape(node.Name), resync(*node.Resync))
			gap = ""
		}
	}
	for _, line := range Verifying(status) {
		text.WriteString(gap + line + "\n")
		gap = ""
	}

	text.WriteString(placement(status))
	text.WriteString(mixedVersions(status.Nodes))

	var expiries []string
	for _, node := range status.Nodes {
		if node.Certificate != nil {
			expiries = append(expiries, Escape(node.Name)+" "+Date(node.Certificate.Expires))
		}
	}
	if expiries != nil {
		fmt.Fprintf(&text, "\ncertificates expire: %s\n", strings.Join(expiries, "   "))
	}

	if len(status.Warnings) > 0 {
		text.WriteString("\n")
	}
	for _, warning := range status.Warnings {
		fmt.Fprintf(&text, "warning: %s\n", Escape(warning))
	}
	return text.String()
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

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func share(done, total int64) string {
	return fmt.Sprintf("%s of %s (%d%%)", size(done), size(total), 100*done/max(total, 1))
}

func resync(r control.Resync) string {
	text := share(r.DoneBytes, r.TotalBytes)
	if r.SecondsLeft != nil {
		text += fmt.Sprintf(" at %s/s, %s left", size(r.BytesPerSecond), time.Duration(*r.SecondsLeft)*time.Second)
	}
	return text
}

func newTable(text *strings.Builder) *tabwriter.Writer {
	return tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
}

func cell(text string) string {
	return cmp.Or(Escape(text), "-")
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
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

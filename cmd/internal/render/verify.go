package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
)

// Verifying has a line for each node that is reading its copy.
func Verifying(status control.Status) (lines []string) {
	for _, node := range status.Nodes {
		if p := node.Verifying; p != nil {
			lines = append(lines, fmt.Sprintf("verifying %s: %s", Escape(node.Name), share(p.DoneBytes, p.TotalBytes)))
		}
	}
	return lines
}

// Verification is a table of home's copies, a summary of the mirrored queues', and then every loss that is remembered.
func Verification(found control.Verification) string {
	var text strings.Builder
	table := newTable(&text)
	fmt.Fprintln(table, "NODE\tBLOCKS\tSIZE\tREPAIRED\tDAMAGED\tLOST\tRESULT")
	for _, c := range found.Copies {
		if c.FirstBlock == 0 {
			fmt.Fprintf(table, "%s\t-\t-\t-\t-\t-\t%s\n", cell(c.Node), cell(c.Problem))
			continue
		}
		fmt.Fprintf(table, "%s\t%d to %d\t%s\t%d\t%d\t%d\t%s\n", cell(c.Node), c.FirstBlock, c.LastBlock, size(c.Bytes),
			c.RepairedBlocks, c.DamagedBlocks, c.LostBlocks, cell(cmp.Or(c.Problem, verdict(c, found.Reference))))
	}
	_ = table.Flush()
	text.WriteString(mirrorsChecked(found.Copies))

	switch damage := found.Damage; {
	case damage == nil:
		text.WriteString("\nNo node is active, so any lost messages cannot be named yet.\n")
	case damage.UnreadableMessages > 0 || len(damage.Losses) > 0:
		fmt.Fprintf(&text, "\nDamage has destroyed %s so far, and holds back %d.\n", english.Plural(int(damage.LostMessages), "message", ""), damage.UnreadableMessages)
		for _, loss := range damage.Losses {
			fmt.Fprintf(&text, "%s  %s\n", loss.Found.Format(time.RFC3339), Escape(loss.String()))
		}
	}
	return text.String()
}

// maxTroubledShown is how many copies of mirrored queues are named for each node.
const maxTroubledShown = 10

func mirrorsChecked(nodes []control.CopyCheck) string {
	var all admin.MirrorsCheck
	var named strings.Builder
	for _, c := range nodes {
		m := c.Mirrors
		all.Copies, all.Bytes, all.Unsound = all.Copies+m.Copies, all.Bytes+m.Bytes, all.Unsound+m.Unsound
		unsound := slices.DeleteFunc(slices.Clone(m.Troubled), admin.MirrorTrouble.Sound)
		repaired := slices.DeleteFunc(slices.Clone(m.Troubled), func(t admin.MirrorTrouble) bool { return !t.Sound() })
		for i, t := range append(unsound, repaired...) {
			if i == maxTroubledShown {
				fmt.Fprintf(&named, "%s: and %d more, which --json names\n", Escape(c.Node), len(m.Troubled)-i)
				break
			}
			named.WriteString(Escape(fmt.Sprintf("%s: queue %q in vhost %q: %s", c.Node, t.Queue, t.Vhost, mirrorVerdict(t))) + "\n")
		}
	}
	if all.Copies == 0 {
		return ""
	}
	outcome := "all whole, and the same as their masters'"
	if all.Unsound > 0 {
		outcome = fmt.Sprintf("%d not known to be sound", all.Unsound)
	}
	return fmt.Sprintf("\nMirrored queues: %s, %s, %s.\n%s", english.Plural(all.Copies, "copy", "copies"), size(all.Bytes), outcome, &named)
}

func mirrorVerdict(t admin.MirrorTrouble) string {
	var parts []string
	note := func(blocks uint64, fate string) {
		if blocks > 0 {
			parts = append(parts, english.Plural(int(blocks), "block", "")+" "+fate)
		}
	}
	note(t.RepairedBlocks, "repaired")
	note(t.DamagedBlocks, "waiting for a node that is away")
	note(t.LostBlocks, "bad on every node")
	if t.Problem != "" {
		parts = append(parts, t.Problem)
	}
	return strings.Join(parts, "; ")
}

func verdict(c control.CopyCheck, reference string) string {
	switch {
	case c.LostBlocks > 0:
		return "no node has a good copy of the lost blocks"
	case c.DamagedBlocks > 0:
		return "the damaged blocks wait for a node that is away"
	case c.Node == reference:
		return "whole"
	}
	return "whole, and the same as " + reference
}

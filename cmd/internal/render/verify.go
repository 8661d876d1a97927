package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
)

// Verifying has a line for each node that is reading its copy.
func Verifying(status control.Status) (lines []string) {
	for _, node := range status.Nodes {
		if p := node.Verifying; p != nil {
			lines = append(lines, fmt.Sprintf("verifying %s: %s", Text(node.Name), share(p.DoneBytes, p.TotalBytes)))
		}
	}
	return lines
}

// Verification is a table of the copies, and then every loss that is remembered.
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

	switch damage := found.Damage; {
	case damage == nil:
		text.WriteString("\nNo node is active, so any lost messages cannot be named yet.\n")
	case damage.UnreadableMessages > 0 || len(damage.Losses) > 0:
		fmt.Fprintf(&text, "\nDamage has destroyed %s so far, and holds back %d.\n", english.Plural(int(damage.LostMessages), "message", ""), damage.UnreadableMessages)
		for _, loss := range damage.Losses {
			fmt.Fprintf(&text, "%s  %s\n", loss.Found.Format(time.RFC3339), Text(loss.String()))
		}
	}
	return text.String()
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

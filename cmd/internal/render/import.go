package render

import (
	"fmt"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
)

// Import names what was changed and every finding, the worst last, and counts the rest.
func Import(r admin.ImportReport) string {
	var out strings.Builder
	if !r.Refused && len(r.Tallies) > 0 {
		fmt.Fprintf(&out, "%-16s %8s %8s %10s %8s\n", "", "added", "changed", "unchanged", "skipped")
		for _, t := range r.Tallies {
			fmt.Fprintf(&out, "%-16s %8d %8d %10d %8d\n", Escape(string(t.Section)), t.Added, t.Changed, t.Unchanged, t.Skipped)
		}
		for _, item := range r.Changed {
			fmt.Fprintf(&out, "changed: %s\n", Escape(item.String()))
		}
	}
	for _, severity := range []admin.Severity{admin.Warning, admin.Unsupported, admin.Wrong} {
		for _, f := range r.Findings {
			if f.Severity == severity {
				fmt.Fprintf(&out, "%s: %s\n", severity, Escape(f.String()))
			}
		}
	}
	switch {
	case r.Refused:
	case !r.Applied:
		out.WriteString("This was a dry run: nothing has changed.\n")
	case len(r.Added)+len(r.Changed) == 0:
		out.WriteString("There was nothing to change.\n")
	}
	return out.String()
}

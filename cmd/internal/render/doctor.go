package render

import (
	"fmt"
	"strings"

	"github.com/warrenmq/warren/agent/control"
)

// Diagnosis gives a check that passed everywhere one line, and each other finding
// a line of its own with the command to run next.
func Diagnosis(diagnosis control.Diagnosis) string {
	const row = "%-8s %-13s %s\n"
	var text strings.Builder
	for rest := diagnosis.Findings; len(rest) > 0; {
		worst := rest[0]
		var passed []string
		for ; len(rest) > 0 && rest[0].Check == worst.Check; rest = rest[1:] {
			finding := rest[0]
			if finding.Verdict == control.Passed {
				passed = append(passed, finding.Text)
				continue
			}
			next := "next: "
			if finding.On != "" {
				next = "next, on " + finding.On + ": "
			}
			fmt.Fprintf(&text, row+row, Escape(string(finding.Verdict)), Escape(finding.Check), Escape(finding.Text), "", "", Escape(next+finding.Next))
		}
		if worst.Verdict == control.Passed {
			fmt.Fprintf(&text, row, worst.Verdict, Escape(worst.Check), Escape(strings.Join(passed, "; ")))
		}
	}
	return text.String()
}

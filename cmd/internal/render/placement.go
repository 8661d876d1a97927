package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/warrenmq/warren/agent/control"
)

// History is a table of the takeovers, the oldest first.
func History(history control.History) string {
	text := Table(Takeovers(history.Takeovers), true)
	if len(history.Missed) > 0 {
		text += fmt.Sprintf("\nNo answer came from %s, which may know of more.\n", Escape(strings.Join(history.Missed, ", ")))
	}
	return text
}

// Takeovers has a heading and a row for each.
func Takeovers(takeovers []control.Takeover) [][]string {
	rows := [][]string{{"WHEN (UTC)", "EPOCH", "FROM", "TO", "OUTAGE", "WHY"}}
	for _, takeover := range takeovers {
		outage, why := Duration(time.Duration(takeover.Seconds*float64(time.Second))), takeover.Reason
		if takeover.AtLeast {
			outage = "over " + outage
		}
		if takeover.Failure != "" {
			why += "; but " + takeover.To + " could not serve: " + takeover.Failure
		}
		rows = append(rows, []string{timestamp(takeover.At), fmt.Sprint(takeover.Epoch), cell(takeover.From), cell(takeover.To), outage, cell(why)})
	}
	return rows
}

func timestamp(t time.Time) string { return t.UTC().Format(time.DateTime) }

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
	if lines == nil {
		return ""
	}
	return "\n" + strings.Join(lines, "\n") + "\n"
}

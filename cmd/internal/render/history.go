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

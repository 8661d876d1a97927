package render

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
)

// Fenced is one line.
func Fenced(done control.Fenced) string {
	text := fmt.Sprintf("%s turned %s off through %s", done.By, done.Node, english.WordSeries(done.Devices, "and"))
	switch {
	case len(done.Devices) == 0:
		text = done.Node + " now counts as off"
	case done.OnAgain:
		text += ", and on again"
	case done.Trouble != "":
		text += ", but could not turn it on again: " + done.Trouble
	}
	return Escape(text) + ".\n"
}

// FenceChecks is a table.
func FenceChecks(checks []control.FenceCheck) string {
	rows := [][]string{{"FROM", "NODE", "DEVICE", "POWER", "RESULT"}}
	for _, c := range checks {
		rows = append(rows, []string{cell(c.From), cell(c.Node), cell(c.Device), cell(c.Power), cell(cmp.Or(c.Trouble, "ok"))})
	}
	return Table(rows, true)
}

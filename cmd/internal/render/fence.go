package render

import (
	"cmp"
	"fmt"
	"strings"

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
	var text strings.Builder
	table := newTable(&text)
	fmt.Fprintln(table, "FROM\tNODE\tDEVICE\tPOWER\tRESULT")
	for _, c := range checks {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", cell(c.From), cell(c.Node), cell(c.Device), cell(c.Power), cell(cmp.Or(c.Trouble, "ok")))
	}
	_ = table.Flush()
	return text.String()
}

// resources is a table below a blank line, or nothing.
func resources(all []control.ResourceStatus) string {
	if len(all) == 0 {
		return ""
	}
	var text strings.Builder
	table := newTable(&text)
	fmt.Fprintln(table, "RESOURCE\tSTATE\tNODE")
	for _, r := range all {
		fmt.Fprintf(table, "%s\t%s\t%s\n", cell(r.Name), cell(string(r.State)), cell(r.Node))
	}
	_ = table.Flush()
	return "\n" + text.String()
}

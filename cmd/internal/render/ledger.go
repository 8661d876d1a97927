package render

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/warrenmq/warren/agent/ledger"
)

// Ledger is a table of a run's counts. The rare faults appear only if they happened.
func Ledger(report ledger.Report) string {
	var text strings.Builder
	table := newTable(&text)
	lost := "lost"
	if !report.Drained {
		lost = "not yet received"
	}
	for _, row := range []struct {
		name   string
		count  uint64
		always bool
	}{
		{"confirmed", report.Confirmed, true},
		{"received", report.Received, true},
		{lost, report.Lost, true},
		{"duplicates", report.Duplicates, true},
		{"corrupted", report.Corrupted, false},
		{"out of order", report.OutOfOrder, false},
		{"unflagged repeats", report.UnflaggedRepeats, false},
		{"nacks", report.Nacks, false},
	} {
		if row.always || row.count > 0 {
			fmt.Fprintf(table, "%s\t%7s\n", row.name, humanize.Comma(int64(row.count)))
		}
	}
	_ = table.Flush()
	return text.String()
}

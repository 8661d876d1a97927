package render

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/agent/control"
)

// Audit has a heading and a row for each entry.
func Audit(entries []control.AuditEntry) [][]string {
	rows := [][]string{{"WHEN (UTC)", "USER", "FROM", "VIA", "NODE", "ACTION", "OUTCOME", "DETAILS"}}
	for _, e := range entries {
		var details []string
		for _, name := range slices.Sorted(maps.Keys(e.Details)) {
			details = append(details, name+"="+quoteIfNeeded(e.Details[name]))
		}
		if e.Repeats > 0 {
			details = append(details, fmt.Sprintf("(%d times)", e.Repeats+1))
		}
		rows = append(rows, []string{timestamp(e.At), cell(e.User), cell(e.Source), cell(string(e.Via)), cell(e.Node), cell(e.Action), cell(string(e.Outcome)), cell(strings.Join(details, " "))})
	}
	return rows
}

// quoteIfNeeded quotes a value that could be taken for more than one.
func quoteIfNeeded(value string) string {
	if value == "" || strings.ContainsAny(value, " =") {
		return strconv.Quote(value)
	}
	return value
}

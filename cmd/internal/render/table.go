package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// Table takes cells that are safe already. Unless it is aligned, it has one tab between them.
func Table(rows [][]string, aligned bool) string {
	var text strings.Builder
	var out io.Writer = &text
	table := newTable(&text)
	if aligned {
		out = table
	}
	for _, row := range rows {
		fmt.Fprintln(out, strings.Join(row, "\t"))
	}
	_ = table.Flush()
	return text.String()
}

func newTable(text *strings.Builder) *tabwriter.Writer {
	return tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
}

func cell(text string) string {
	return cmp.Or(Escape(text), "-")
}

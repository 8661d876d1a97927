package render

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/warrenmq/warren/broker/bench"
)

// BenchLap is one line about a second of a run.
func BenchLap(lap bench.Report) string {
	describe := func(flow bench.Flow) string {
		text := humanize.Comma(int64(flow.PerSecond)) + "/s"
		if flow.Latency != nil {
			text += fmt.Sprintf(" (p50 %.2f ms, p99 %.2f ms)", flow.Latency.P50, flow.Latency.P99)
		}
		return text
	}
	return "confirmed " + describe(lap.Confirms) + "   received " + describe(lap.Deliveries)
}

// Bench is a table of a whole run.
func Bench(report bench.Report) string {
	var text strings.Builder
	table := newTable(&text)
	fmt.Fprintf(table, "IN %.1f S\tMESSAGES\tA SECOND\tP50\tP95\tP99\tP99.9\tMAX\n", report.Seconds)
	row := func(name string, flow bench.Flow) {
		latencies := "-\t-\t-\t-\t-"
		if l := flow.Latency; l != nil {
			latencies = fmt.Sprintf("%.2f ms\t%.2f ms\t%.2f ms\t%.2f ms\t%.2f ms", l.P50, l.P95, l.P99, l.P999, l.Max)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", name, humanize.Comma(flow.Messages), humanize.Comma(int64(flow.PerSecond)), latencies)
	}
	row("confirmed", report.Confirms)
	row("received", report.Deliveries)
	_ = table.Flush()
	if report.Refused > 0 {
		fmt.Fprintf(&text, "The broker refused %s more.\n", humanize.Comma(report.Refused))
	}
	return text.String()
}

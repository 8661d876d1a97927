package compat

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
)

// figure is something that is measured once a round.
type figure struct {
	title, unit string
	decimals    int
}

var (
	diskLimit      = figure{"Each of three plain writers, MiB/s", "disk-MiB/s", 0}
	rate           = figure{"Messages a second", "msg/s", 0}
	cpuPerMillion  = figure{"Broker CPU-seconds a million", "cpu-s/million", 1}
	oneAtATime     = figure{"Confirm p50, one at a time, ms", "single-p50-ms", 2}
	halfLoadP99    = figure{"Confirm p99 at half of its own full load, ms", "half-p99-ms", 1}
	halfLoadMax    = figure{"The slowest confirm there, ms", "half-max-ms", 1}
	tinyRate       = figure{"16-byte bodies, messages a second", "tiny-msg/s", 0}
	manyQueuesRate = figure{"100 queues, messages a second", "queues-msg/s", 0}
	fanoutRate     = figure{"Fan-out to 10 queues, publishes a second", "fanout-msg/s", 0}
	drainRate      = figure{"Draining a backlog from disk, messages a second", "drain-msg/s", 0}
	largeRate      = figure{"1 MiB bodies, MiB/s", "large-MiB/s", 0}
)

type cell struct {
	who  string
	what figure
}

type figures map[cell][]float64

func (f *figures) add(b *testing.B, who string, what figure, value float64) {
	if *f == nil {
		*f = figures{}
	}
	(*f)[cell{who, what}] = append((*f)[cell{who, what}], value)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(value, what.unit)
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// spread is the median, and then the least and the most.
func (f figures) spread(who string, what figure) string {
	values := f[cell{who, what}]
	if len(values) == 0 {
		return "not run"
	}
	format := func(value float64) string {
		if what.decimals == 0 {
			return humanize.Comma(int64(value + 0.5))
		}
		return strconv.FormatFloat(value, 'f', what.decimals, 64)
	}
	return fmt.Sprintf("%s (%s to %s)", format(median(values)), format(slices.Min(values)), format(slices.Max(values)))
}

func (f figures) markdown() string {
	var text strings.Builder
	row := func(cells ...string) { fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | ")) }
	text.WriteString("\n")
	row("", rate.title, cpuPerMillion.title, oneAtATime.title)
	text.WriteString("|---|---|---|---|\n")
	var names, rates []string
	for _, c := range contenders {
		row(c.name, f.spread(c.name, rate), f.spread(c.name, cpuPerMillion), f.spread(c.name, oneAtATime))
		names, rates = append(names, strconv.Quote(c.name)), append(rates, fmt.Sprintf("%.0f", median(f[cell{c.name, rate}])))
	}
	fmt.Fprintf(&text, "\n```mermaid\nxychart-beta horizontal\n  x-axis [%s]\n  y-axis %q 0 --> %.0f\n  bar [%s]\n```\n\n",
		strings.Join(names, ", "), rate.title, 1.1*median(f[cell{contenders[0].name, rate}]), strings.Join(rates, ", "))

	text.WriteString(f.comparison(contenders[0].name, contenders[1].name, halfLoadP99, halfLoadMax, tinyRate, manyQueuesRate, fanoutRate, drainRate, largeRate))
	fmt.Fprintf(&text, "\n%s: %s\n\n", diskLimit.title, f.spread("disk", diskLimit))
	return text.String()
}

func (f figures) comparison(warren, other string, of ...figure) string {
	text := fmt.Sprintf("|  | %s | %s | Ratio |\n|---|---|---|---|\n", warren, other)
	for _, what := range of {
		ratio := median(f[cell{warren, what}]) / median(f[cell{other, what}])
		text += fmt.Sprintf("| %s | %s | %s | %.2f |\n", what.title, f.spread(warren, what), f.spread(other, what), ratio)
	}
	return text
}

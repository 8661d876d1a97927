package lab

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	tailLinesPerNode = 200
	crashReportLines = 120
)

var crashMark = regexp.MustCompile(`WARNING: DATA RACE|\bpanic: |\bfatal error: |http: panic serving`)

type logLine struct {
	time         time.Time
	source, text string
}

// note records what the lab did, to be shown among the daemons' lines.
func (n *Network) note(format string, args ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	// Daemons log whole milliseconds, and an effect must not sort before its cause.
	n.events = append(n.events, logLine{time.Now().Truncate(time.Millisecond), "lab", fmt.Sprintf(format, args...)})
}

// Log returns all that the node's daemon has printed, across restarts.
func (n *Node) Log() string {
	text, err := os.ReadFile(n.logFile)
	if err != nil {
		n.t.Errorf("read the log of %s: %v", n.Name, err)
	}
	return string(text)
}

// Logs returns the end of every node's log and of the lab's own acts, merged by time.
func (c *Cluster) Logs() string { return c.mergeLogs(tailLinesPerNode) }

// WholeLogs is Logs from the beginning.
func (c *Cluster) WholeLogs() string { return c.mergeLogs(math.MaxInt) }

func (c *Cluster) mergeLogs(linesEach int) string {
	c.mu.Lock()
	lines := slices.Clone(c.events[max(0, len(c.events)-linesEach):])
	c.mu.Unlock()
	for _, node := range c.Nodes {
		all := parseLog(node.Name, node.Log())
		lines = append(lines, all[max(0, len(all)-linesEach):]...)
	}
	slices.SortStableFunc(lines, func(a, b logLine) int { return a.time.Compare(b.time) })
	var merged strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&merged, "%s %-3s %s\n", line.time.Local().Format("15:04:05.000"), line.source, line.text)
	}
	return merged.String()
}

// parseLog gives a line without a time, such as part of a stack, that of the line before.
func parseLog(source, log string) []logLine {
	var lines []logLine
	var last time.Time
	for text := range strings.Lines(log) {
		text = strings.TrimSuffix(text, "\n")
		first, rest, _ := strings.Cut(text, " ")
		if stamp, err := time.Parse("time="+time.RFC3339, first); err == nil {
			last, text = stamp, rest
		}
		lines = append(lines, logLine{last, source, text})
	}
	return lines
}

// crashReport returns the log from its first panic or data race on, or nothing.
func crashReport(log string) string {
	mark := crashMark.FindStringIndex(log)
	if mark == nil {
		return ""
	}
	lines := strings.Split(log[strings.LastIndexByte(log[:mark[0]], '\n')+1:], "\n")
	return strings.Join(lines[:min(len(lines), crashReportLines)], "\n")
}

func (c *Cluster) reviewLogs() {
	for _, node := range c.Nodes {
		log := node.Log()
		if node.ExpectedPanic != "" {
			log = strings.ReplaceAll(log, "panic: "+node.ExpectedPanic, "")
		}
		if report := crashReport(log); report != "" {
			c.t.Errorf("%s logged a panic or a data race:\n%s", node.Name, report)
		}
	}
	if c.t.Failed() {
		c.t.Logf("the end of the logs:\n%s", c.Logs())
	}
}

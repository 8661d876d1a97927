//go:build linux

package demo

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/cmd/internal/render"
)

const (
	logTailLines = 15
	logTailBytes = 16 << 10
)

// page lays the demo's output out as headings with indented text.
type page struct {
	out io.Writer
}

func (p page) heading(format string, args ...any) {
	fmt.Fprintf(p.out, "\n%s\n", fmt.Sprintf(format, args...))
}

func (p page) say(format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		fmt.Fprintln(p.out, strings.TrimRight("   "+line, " \n"))
	}
}

func (p page) showKept(c *cluster) {
	p.heading("The cluster is still running. Give your client all three addresses; the active one answers:")
	p.say("%s", strings.Join(c.urls(), "\n"))

	agentctl := "agentctl"
	if beside, err := exec.LookPath(filepath.Join(filepath.Dir(c.program), agentctl)); err == nil {
		agentctl = beside
	}
	p.heading("Look at it, and move the service:")
	for _, command := range []string{"status", "failover", "drill"} {
		p.say("%s --config %s %s", shellWord(agentctl), shellWord(c.nodes[0].settings.File), command)
	}

	var ids []string
	for _, n := range c.nodes {
		ids = append(ids, strconv.Itoa(n.process.Pid))
	}
	p.heading("Stop it, and then remove its data and logs:")
	p.say("kill %s\nrm -r %s", strings.Join(ids, " "), shellWord(c.dir))
}

var needsNoQuotes = regexp.MustCompile(`^[\w./-]+$`)

func shellWord(word string) string {
	if needsNoQuotes.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func (p page) showLogs(c *cluster) {
	for _, n := range c.nodes {
		p.heading("The end of %s's log:", n.name)
		lines, err := tail(n.logFile)
		if err != nil {
			p.say("%v", err)
		}
		for _, line := range lines {
			p.say("%s", render.Escape(strings.ReplaceAll(line, "\t", "    ")))
		}
	}
}

func tail(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.NewSectionReader(file, max(0, info.Size()-logTailBytes), logTailBytes))
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return lines[max(0, len(lines)-logTailLines):], err
}

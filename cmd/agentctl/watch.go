package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

const watchInterval = 500 * time.Millisecond

// snapshot is one line of status --watch --json. It has a status or an error.
type snapshot struct {
	Time time.Time `json:"time"`
	*control.Status
	Error string `json:"error,omitempty"`
}

func (s snapshot) text() string {
	if s.Status == nil {
		return render.Escape(s.Error) + "\n"
	}
	return render.Status(*s.Status)
}

// textWithoutLag leaves out what moves with every message.
func (s snapshot) textWithoutLag() string {
	if s.Status != nil {
		status := *s.Status
		status.Nodes, s.Status = slices.Clone(status.Nodes), &status
		for i := range status.Nodes {
			status.Nodes[i].LagBlocks = nil
		}
	}
	return s.text()
}

// watch lasts until ctx ends, however often the daemon comes and goes.
func watch(ctx context.Context, d daemon, out output) error {
	var shown string
	for ticks := time.Tick(watchInterval); ; {
		status, err := d.status(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Ctrl-C is how a watch ends
		}
		if isRefusedLogin(err) {
			return err
		}
		now := snapshot{Time: time.Now(), Status: &status}
		if err != nil {
			now.Status, now.Error = nil, err.Error()
		}
		if columns, rows, drawn := screenOf(out); drawn {
			_, err = io.WriteString(out.to, redraw(now, columns, rows))
		} else if err = nil; now.textWithoutLag() != shown {
			shown, err = now.textWithoutLag(), printSnapshot(out, now)
		}
		if err != nil {
			return err
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

func printSnapshot(out output, now snapshot) error {
	if !out.json {
		_, err := fmt.Fprintf(out.to, "--- %s\n%s\n", now.Time.Format(time.RFC3339), now.text())
		return err
	}
	var indented strings.Builder
	if err := render.JSON(&indented, now); err != nil { // for its escapes
		return err
	}
	return json.NewEncoder(out.to).Encode(json.RawMessage(indented.String()))
}

func screenOf(out output) (columns, rows int, ok bool) {
	file, ok := out.to.(*os.File)
	if !ok || out.json || os.Getenv("TERM") == "dumb" {
		return 0, 0, false
	}
	columns, rows, err := term.GetSize(int(file.Fd()))
	return cmp.Or(columns, 80), cmp.Or(rows, 24), err == nil
}

// redraw writes over the last frame, which does not flicker as clearing would. It
// folds long lines itself, to stop before the screen would scroll.
func redraw(now snapshot, columns, rows int) string {
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[2K", "\x1b[J"
	var lines []string
	for line := range strings.SplitSeq(now.Time.Format(time.DateTime)+"   Ctrl-C ends this\n\n"+strings.TrimSuffix(now.text(), "\n"), "\n") {
		for part := range slices.Chunk([]rune(cmp.Or(line, " ")), columns) {
			lines = append(lines, clearLine+string(part)+"\n")
		}
	}
	if room := max(rows-1, 1); len(lines) > room {
		lines = append(lines[:room-1], clearLine+"...\n")
	}
	return home + strings.Join(lines, "") + clearBelow
}

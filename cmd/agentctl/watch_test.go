package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
)

func TestWatchOutlastsTheDaemon(t *testing.T) {
	file := writeConfig(t, "")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	printed, stdout := io.Pipe()
	code := make(chan int)
	go func() {
		code <- run(ctx, []string{"--config", file, "status", "--watch", "--json"}, nil, stdout, io.Discard)
	}()
	lines := bufio.NewScanner(printed)
	next := func() (line snapshot) {
		lines.Scan()
		check(t, json.Unmarshal(lines.Bytes(), &line))
		return line
	}

	if line := next(); line.Status != nil || !strings.Contains(line.Error, "start warrend") {
		t.Errorf("with no daemon, got %+v", line)
	}
	t.Run("while it runs", func(t *testing.T) {
		serveControl(t, file, healthy(), nil)
		if line := next(); line.Error != "" || line.Active != "n1" || line.Time.IsZero() {
			t.Errorf("got %+v", line)
		}
	})
	if line := next(); line.Error == "" {
		t.Errorf("after it has stopped, got %+v", line)
	}
	interrupt()
	go func() { _, _ = io.Copy(io.Discard, printed) }()
	if got := <-code; got != 0 {
		t.Errorf("Ctrl-C gave exit code %d", got)
	}
	check(t, stdout.Close())
}

func TestLagAloneIsNoChange(t *testing.T) {
	before, after := healthy(), healthy()
	after.Nodes[1].LagBlocks = new(uint64(9))
	if (snapshot{Status: &before}).textWithoutLag() != (snapshot{Status: &after}).textWithoutLag() || after.Nodes[1].LagBlocks == nil {
		t.Error("it counts, or is not shown")
	}
	after.Nodes[1].Role = control.RolePromoting
	if (snapshot{Status: &before}).textWithoutLag() == (snapshot{Status: &after}).textWithoutLag() {
		t.Error("a new role does not count")
	}
}

func TestRedrawNeverScrolls(t *testing.T) {
	status := healthy()
	status.Warnings = []string{strings.Repeat("long ", 100)}
	frame := redraw(snapshot{Status: &status}, 40, 16)
	if !strings.HasPrefix(frame, "\x1b[H") || strings.Count(frame, "\n") != 15 || !strings.HasSuffix(frame, "...\n\x1b[J") {
		t.Errorf("got %q", frame)
	}
}

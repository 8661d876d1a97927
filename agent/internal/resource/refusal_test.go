package resource

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
)

func TestAnAgentThatRefusesEveryActionHasNothingToStop(t *testing.T) {
	for script, stops := range map[string]bool{
		"exit 5":                               true,
		"[ $1 = monitor ] && exit 7; exit 6":   true,
		"[ $1 = monitor ] && exit 0; exit 5":   false,
		"[ $1 = start ] && exit 0; exit 5":     false,
		"[ $1 = start ] && exit 1; exit 5":     false,
		"[ $1 = stop ] && exit 1; exit 5":      false,
		"[ $1 = monitor ] && exit 7; exit 1; ": false,
	} {
		files := config.Resource{Name: "files", Agent: filepath.Join(t.TempDir(), "agent"), StartTimeout: time.Minute, StopTimeout: time.Minute}
		if err := os.WriteFile(files.Agent, []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		group := NewGroup([]config.Resource{files}, func(text string) string { return text }, func(string, control.ResourceState) {})
		_ = group.Start(t.Context(), func() error { return nil })
		if err := group.Stop(); (err == nil) != stops {
			t.Errorf("with %q the stop ended with %v", script, err)
		}
	}
}

// Debian's agents run gawk, which turns the output to appending.
func TestOutputIsKeptAndBoundedWhenItIsAppendedTo(t *testing.T) {
	output, err := newOutput()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	defer limitOutput(output)()
	_, err = unix.FcntlInt(output.Fd(), unix.F_SETFL, unix.O_APPEND)
	_, writeErr := output.WriteString(reasonPrefix + "no fuser\n")
	agent := &ocf{redact: func(text string) string { return text }}
	if said := agent.quote(output); !strings.Contains(said, "no fuser") {
		t.Fatalf("the agent is quoted as %q, after %v", said, errors.Join(err, writeErr))
	}
	for written := 0; writeErr == nil; written += 4096 {
		if _, writeErr = output.Write(make([]byte, 4096)); written > 1<<30 {
			t.Fatal("the output has no limit")
		}
	}
}

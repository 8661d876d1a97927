//go:build linux

package demo

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain stands in for a daemon that never forms a cluster, when the demo starts
// this program as a node. The node that BROKEN_NODE names exits at once.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "--config" {
		if strings.HasSuffix(os.Args[2], "/"+os.Getenv("BROKEN_NODE")+".toml") {
			fmt.Fprintln(os.Stderr, "the disk is \x1b[31mfull")
			os.Exit(3)
		}
		time.Sleep(time.Minute)
		return
	}
	m.Run()
}

// transcript calls onThirdNode when the demo has started all its nodes.
type transcript struct {
	strings.Builder
	onThirdNode func()
}

func (t *transcript) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "n3  127.0.0.3") {
		t.onThirdNode()
	}
	return t.Builder.Write(line)
}

func runAndCheckCleanUp(ctx context.Context, t *testing.T, onThirdNode func()) (string, error) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	out := &transcript{onThirdNode: onThirdNode}
	runErr := Run(ctx, out, Options{Keep: true})

	if files, err := os.ReadDir(dir); err != nil || len(files) > 0 {
		t.Errorf("left %v, %v", files, err)
	}
	processes := regexp.MustCompile(`process (\d+)`).FindAllStringSubmatch(out.String(), -1)
	if len(processes) != nodeCount {
		t.Errorf("started %v: %v", processes, runErr)
	}
	for _, process := range processes {
		if id, _ := strconv.Atoi(process[1]); syscall.Kill(id, 0) == nil {
			t.Errorf("left process %d", id)
		}
	}
	return out.String(), runErr
}

func TestBrokenNode(t *testing.T) {
	t.Setenv("BROKEN_NODE", "n2")
	out, err := runAndCheckCleanUp(t.Context(), t, func() {})
	if !strings.Contains(fmt.Sprint(err), "n2 ended by itself (exit status 3)") {
		t.Errorf("got %v", err)
	}
	if !strings.Contains(out, "n2's log:\n   the disk is \\x1b[31mfull\n") {
		t.Errorf("no log in:\n%s", out)
	}
}

func TestInterrupt(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	if _, err := runAndCheckCleanUp(ctx, t, interrupt); !strings.Contains(fmt.Sprint(err), "interrupted") {
		t.Errorf("got %v", err)
	}
}

func TestPortsAreNotEphemeral(t *testing.T) {
	low, high := ephemeralRange()
	roomOutside := max(0, low-lowestPort)+65535-high >= maxPortTries
	ports, err := freePorts(20, []string{"127.0.0.1", "127.0.0.2"})
	if err != nil || len(ports) != 20 {
		t.Fatalf("got %v, %v", ports, err)
	}
	for _, port := range ports {
		if roomOutside && port >= low && port <= high {
			t.Errorf("%d is in %d-%d", port, low, high)
		}
	}
}

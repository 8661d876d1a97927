package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// standIn replaces both programs with shell scripts.
func standIn(t *testing.T, warrend string) {
	t.Helper()
	dir := t.TempDir()
	for name, script := range map[string]string{"warrend": warrend, "agentctl": `echo "$@"; echo refused >&2; exit 4`} {
		must(t, "write "+name, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	t.Setenv("WARREN_BIN", dir)
}

const daemonWithChild = `trap 'exit 3' TERM; sleep 600 & echo up; wait`

func waitStarts(c *Cluster, node *Node, starts int) {
	c.WaitFor("the daemon", func() bool { return strings.Count(node.Log(), "up\n") == starts })
}

func TestSignalsReachTheDaemonAndItsChild(t *testing.T) {
	standIn(t, daemonWithChild)
	c := New(t, WithNodes(1), WithPlainDisks())
	node := c.Nodes[0]
	waitStarts(c, node, 1)
	daemon := node.daemon

	node.Freeze()
	c.WaitFor("both to stop", func() bool { return daemon.states() == "TT" })
	node.Thaw()
	c.WaitFor("both to carry on", func() bool { return daemon.states() == "SS" })
	node.Kill()
	if states := daemon.states(); states != "" || node.Running() {
		t.Errorf("processes in states %q outlived Kill", states)
	}

	node.Start()
	waitStarts(c, node, 2)
	if status := node.Stop(); status != 3 {
		t.Errorf("exit status %d, want 3", status)
	}
	output, err := node.Ctl("status")
	if output != "--config "+node.ConfigFile+" status\n" || err == nil || !strings.HasSuffix(err.Error(), "exit status 4: refused") {
		t.Errorf("Ctl returned %q, %v", output, err)
	}
}

func TestPowerOffLosesOnlyUnsyncedWrites(t *testing.T) {
	standIn(t, daemonWithChild)
	c := New(t, WithNodes(1))
	node := c.Nodes[0]
	lost := 0
	const cycles = 5
	for cycle := range cycles {
		path := filepath.Join(node.DataDir, fmt.Sprint(cycle))
		file, err := os.Create(path)
		must(t, "create", err)
		_, err = file.WriteString("synced")
		must(t, "write", errors.Join(err, file.Sync()))
		_, err = file.WriteString(" and not")
		must(t, "write", errors.Join(err, file.Close()))

		node.PowerOff()
		node.Start()
		text, err := os.ReadFile(path)
		must(t, "read", err)
		if !strings.HasPrefix(string(text), "synced") {
			t.Fatalf("the synced write came back as %q", text)
		}
		if string(text) == "synced" {
			lost++
		}
	}
	if lost == 0 { // not all: the kernel may write back whenever it likes
		t.Errorf("unsynced writes survived %d power-offs", cycles)
	}

	node.Kill()
	node.Wipe()
	node.PowerOff()
	node.PowerOn()
	if _, err := os.Stat(filepath.Join(node.DataDir, "0")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file outlived Wipe: %v", err)
	}
}

// verdict catches the failures that a cluster reports as it is cleaned up.
type verdict struct {
	testing.TB
	text string
}

func (v *verdict) Errorf(format string, args ...any) { v.text += fmt.Sprintf(format, args...) }
func (v *verdict) Logf(format string, args ...any)   { v.text += fmt.Sprintf(format, args...) }
func (v *verdict) Failed() bool                      { return v.text != "" }

func TestACrashFailsTheTest(t *testing.T) {
	standIn(t, `case $2 in
*n1.toml) echo time=2026-01-01T00:00:01.000Z first; echo time=2026-01-01T00:00:03.000Z third; echo 'WARNING: DATA RACE';;
*n2.toml) echo time=2026-01-01T00:00:02.000Z second;;
esac; exit 2`)
	got := new(verdict)
	t.Cleanup(func() { // after the cluster's
		if t.Skipped() {
			return
		}
		rest := got.text
		for _, want := range []string{"n2 exited by itself, with status 2", "n1 logged a panic or a data race", "n1  first", "n2  second", "n1  third"} {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				t.Fatalf("%q is missing or out of order in:\n%s", want, got.text)
			}
		}
	})
	got.TB = t
	c := New(got, WithNodes(2), WithPlainDisks())
	c.WaitFor("both to exit", func() bool { return !c.Nodes[0].Running() && !c.Nodes[1].Running() })
}

func TestConfigFollowsTheOptions(t *testing.T) {
	standIn(t, daemonWithChild)
	c := New(t, WithIPv6(), WithPlainDisks(), WithoutStarting(), WithConfig(func(n *Node, config Config) {
		config.Set("timeouts.note", n.Name)
	}))
	node := c.Node("n2")
	text, err := os.ReadFile(node.ConfigFile)
	must(t, "read", err)
	for _, want := range []string{"node = 'n2'", "n3 = 'fd77::3'", "[timeouts]\nnote = 'n2'", "addresses = ['10.77.0.100/24', 'fd77::100/64']"} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
	if len(node.vips) != 2 {
		t.Errorf("the node watches the addresses %v", node.vips)
	}
}

package lab

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/config"
	"github.com/warrenmq/warren/agent/control"
)

const statusTimeout = 5 * time.Second

// Node is a host with a warrend. Status, Ctl and Log may be called from any goroutine.
type Node struct {
	*Host
	ConfigFile, CookieFile string
	// DataDir can be read by the test, except while the node is powered off.
	DataDir string
	// ExpectedPanic is how a panic starts that the test provokes, and so does not fail on.
	ExpectedPanic string

	t                 testing.TB
	warrend, agentctl string
	logFile           string
	config            Config
	vips              []netip.Prefix
	disk              *disk  // nil with plain disks
	lun               *disk  // nil without a SAN
	daemon            *group // nil unless started
	frozen            bool
}

func newNode(host *Host, dir string) *Node {
	t, stem := host.network.t, filepath.Join(dir, host.Name)
	t.Helper()
	return &Node{
		Host:       host,
		ConfigFile: stem + ".toml",
		CookieFile: stem + ".cookie",
		DataDir:    filepath.Join(stem, "warren-data"),
		t:          t,
		warrend:    Binary(t, "warrend"),
		agentctl:   Binary(t, "agentctl"),
		logFile:    stem + ".log",
	}
}

func (n *Node) install(cookie string, o options) {
	n.t.Helper()
	if !o.plainDisks {
		var err error
		n.disk, err = newDisk(filepath.Dir(n.DataDir))
		must(n.t, "make the disk of "+n.Name, err)
	}
	n.makeDataDir()
	must(n.t, "write the cookie", os.WriteFile(n.CookieFile, []byte(cookie+"\n"), 0o600))
	must(n.t, "make the log", os.WriteFile(n.logFile, nil, 0o600))
	n.config = n.defaultConfig(o.ipv6)
	n.Configure(func(c Config) {
		for _, edit := range o.edits {
			edit(n, c)
		}
	})
}

// makeDataDir syncs, so that a power-off undoes neither it nor a wipe.
func (n *Node) makeDataDir() {
	n.t.Helper()
	must(n.t, "make the data directory", os.MkdirAll(n.DataDir, 0o700))
	parent, err := os.Open(filepath.Dir(n.DataDir))
	must(n.t, "open the disk", err)
	defer parent.Close()
	must(n.t, "sync the disk", parent.Sync())
}

// Running reports whether the daemon is alive and not frozen.
func (n *Node) Running() bool { return n.daemon != nil && !n.frozen && !n.daemon.leaderExited() }

// PID is the daemon's process id, and that of its process group.
func (n *Node) PID() int {
	n.t.Helper()
	return n.started().id
}

// HoldsVIP asks the node's kernel whether it has any of the floating addresses.
func (n *Node) HoldsVIP() bool {
	n.t.Helper()
	return slices.ContainsFunc(n.vips, func(vip netip.Prefix) bool { return n.Has(vip.Addr()) })
}

// Status asks the daemon over its control socket.
func (n *Node) Status() (control.Status, error) {
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	socket := (&config.Config{DataDir: n.DataDir}).ControlSocket()
	status, err := control.NewSocketClient(socket).Status(ctx)
	if err != nil {
		return status, fmt.Errorf("status of %s: %w", n.Name, err)
	}
	return status, nil
}

// Ctl runs agentctl on the node and returns its standard output. An error has
// its standard error, and wraps an *exec.ExitError if it ran.
func (n *Node) Ctl(args ...string) (string, error) {
	var stdout, stderr strings.Builder
	line := "agentctl " + strings.Join(args, " ")
	cmd := n.Command(n.agentctl, append([]string{"--config", n.ConfigFile}, args...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	n.network.note("running %s on %s", line, n.Name)
	err := cmd.Start()
	if err == nil {
		overdue := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
		defer overdue.Stop()
		err = cmd.Wait()
	}
	if err != nil {
		return stdout.String(), fmt.Errorf("%s on %s: %w: %s", line, n.Name, err, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), nil
}

package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/warrenmq/warren/agent/config"
	"github.com/warrenmq/warren/agent/control"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func healthy() control.Status {
	return control.Status{
		Node: "n1", Active: "n1", Epoch: 3, Mode: "active-passive", Quorum: true, MinCopies: 2, InSyncKnown: true,
		Nodes: []control.NodeStatus{
			{Name: "n1", Role: control.RoleActive, InSync: true, LagBlocks: new(uint64(0)), VIPs: []string{"10.77.0.100/24"}, Reason: "serving"},
			{Name: "n2", Role: control.RolePassive, InSync: true, LagBlocks: new(uint64(2)), Reason: "following n1"},
			{Name: "n3", Role: control.RoleUnreachable},
		},
	}
}

// writeConfig returns a config file whose data directory is beside it.
func writeConfig(t *testing.T, more string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "w.toml")
	check(t, os.WriteFile(file, []byte("node = 'n1'\ndata_dir = '.'\n"+more), 0o600))
	return file
}

func socketOf(file string) string {
	return filepath.Join(filepath.Dir(file), "control.sock")
}

// serveControl answers on file's socket. It grants a failover to n2 after calling
// onFailover, and refuses any other.
func serveControl(t *testing.T, file string, status control.Status, onFailover func()) *http.ServeMux {
	t.Helper()
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+control.StatusRoute, func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(status)
	})
	routes.HandleFunc("POST "+control.FailoverRoute, func(w http.ResponseWriter, r *http.Request) {
		var request control.FailoverRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil || (request.To != "" && request.To != "n2") {
			w.WriteHeader(http.StatusConflict)
			_ = json.NewEncoder(w).Encode(control.Refusal{Reason: request.To + " is not in sync\a"})
			return
		}
		onFailover()
		_ = json.NewEncoder(w).Encode(control.Failover{From: "n1", To: "n2", Epoch: 4})
	})
	listener, err := net.Listen("unix", socketOf(file))
	check(t, err)
	server := &http.Server{Handler: routes}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return routes
}

type outcome struct {
	code           int
	stdout, stderr string
}

func agentctl(ctx context.Context, file string, args ...string) outcome {
	var stdout, stderr strings.Builder
	code := run(ctx, append([]string{"--config", file}, args...), strings.NewReader(""), &stdout, &stderr)
	return outcome{code, stdout.String(), stderr.String()}
}

func (o outcome) wantFailure(t *testing.T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if o.code != exitFailure || !strings.Contains(o.stderr, part) {
			t.Errorf("got %+v, want a failure with %q", o, part)
		}
	}
}

func TestStatus(t *testing.T) {
	status := healthy()
	status.Nodes[2].Reason = "a\tb\x1b[2J\u009b\u202eé"
	status.Warnings = []string{"n3 is gone.\nAll is well.\x7f"}
	status.MinCopiesSetting, status.Generation = 3, 2
	status.Nodes[1].Resync = &control.Resync{DoneBytes: 1 << 30, TotalBytes: 5 << 30, BytesPerSecond: 64 << 20, SecondsLeft: new(int64(64))}
	file := writeConfig(t, "")
	serveControl(t, file, status, nil)

	want := outcome{stdout: `active: n1   epoch: 3   quorum: yes   min_copies: 2 (set to 3)   generation: 2

NODE  ROLE         IN SYNC  LAG       VIP             REASON
n1    active       yes      0         10.77.0.100/24  serving
n2    passive      yes      2 blocks  -               following n1
n3    unreachable  no       -         -               a\tb\x1b[2J\u009b\u202eé

resync of n2: 1.0 GiB of 5.0 GiB (20%) at 64 MiB/s, 1m4s left

warning: n3 is gone.\nAll is well.\x7f
`}
	if got := agentctl(t.Context(), file, "status"); got != want {
		t.Errorf("got %+v\nwant %+v", got, want)
	}

	got := agentctl(t.Context(), file, "status", "--json")
	var decoded control.Status
	check(t, json.Unmarshal([]byte(got.stdout), &decoded))
	if !reflect.DeepEqual(decoded, status) || strings.ContainsAny(got.stdout, "\x1b\u009b\u202e\x7f") {
		t.Errorf("got %q", got.stdout)
	}
}

func TestStatusBeforeTheRecordIsKnown(t *testing.T) {
	file := writeConfig(t, "")
	serveControl(t, file, control.Status{Nodes: []control.NodeStatus{{Name: "n1", Role: control.RolePassive}}}, nil)
	if got := agentctl(t.Context(), file, "status"); !strings.Contains(got.stdout, "n1    passive  unknown") {
		t.Errorf("got %s", got.stdout)
	}
}

func TestFailover(t *testing.T) {
	file := writeConfig(t, "")
	serveControl(t, file, healthy(), func() {})
	for args, want := range map[string]outcome{
		"failover":                {stdout: "Failed over from n1 to n2 at epoch 4.\n"},
		"failover --to n2 --json": {stdout: "{\n  \"from\": \"n1\",\n  \"to\": \"n2\",\n  \"epoch\": 4\n}\n"},
		"failover --to n3":        {code: exitFailure, stderr: "agentctl: n3 is not in sync\\a\n"},
	} {
		if got := agentctl(t.Context(), file, strings.Fields(args)...); got != want {
			t.Errorf("%s: got %+v, want %+v", args, got, want)
		}
	}
}

func TestVersionAndUsageNeedNoConfig(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent.toml")
	for args, want := range map[string]outcome{
		"--version":        {stdout: "agentctl "},
		"--version --json": {stdout: `"version": "`},
		"":                 {code: exitUsage, stderr: "expected a command"},
		"stauts":           {code: exitUsage, stderr: "stauts"},
		"status":           {code: exitFailure, stderr: absent},
	} {
		got := agentctl(t.Context(), absent, strings.Fields(args)...)
		if got.code != want.code || !strings.Contains(got.stdout, want.stdout) || !strings.Contains(got.stderr, want.stderr) {
			t.Errorf("%q: got %+v, want %+v", args, got, want)
		}
	}
}

func TestHelpMayFollowOptions(t *testing.T) {
	parser := kong.Must(&commandLine{})
	for given, want := range map[string]string{
		"help":                     "--help",
		"help status":              "status --help",
		"--config a.toml help":     "--config a.toml --help",
		"-q -p shop help add_user": "-q -p shop add_user --help",
		"-p help list_queues":      "-p help list_queues",
		"add_vhost help":           "add_vhost help",
		"set_user_tags app help":   "set_user_tags app help",
	} {
		if got := strings.Join(helpAsFlag(parser, strings.Fields(given)), " "); got != want {
			t.Errorf("%q became %q, want %q", given, got, want)
		}
	}
}

func TestNoDaemon(t *testing.T) {
	file := writeConfig(t, "")
	agentctl(t.Context(), file, "status").wantFailure(t, "no control socket at "+socketOf(file), "start warrend")

	leftover, err := net.ListenUnix("unix", &net.UnixAddr{Name: socketOf(file)})
	check(t, err)
	leftover.SetUnlinkOnClose(false)
	check(t, leftover.Close())
	agentctl(t.Context(), file, "failover").wantFailure(t, "not listening at "+socketOf(file))

	// Root may open any socket, so this error is made by hand.
	forbidden := &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", syscall.EACCES)}
	err = localDaemon(&config.Config{DataDir: filepath.Dir(file)}).explain(forbidden, "")
	if message := fmt.Sprint(err); !strings.Contains(message, socketOf(file)) || !strings.Contains(message, "sudo") {
		t.Errorf("got %s", message)
	}
}

func TestMistakesAreFoundBeforeTheDaemonIsAsked(t *testing.T) {
	file := writeConfig(t, "")
	for args, want := range map[string]string{
		"add_user --pre-hashed-password ann hunter2": "a pre-hashed password is base64",
		"add_user ann":                            "no password was given",
		"set_policy p . {max-length:1}":           "not a JSON object",
		"set_vm_memory_high_watermark 40":         "a number from 0 to 1",
		"set_disk_free_limit relative 2":          "mem_relative 1.5",
		"close_all_connections --global -p / bye": "either --global or --vhost",
		"list_consumers colour":                   "choose from ack_required, active,",
		"list_users --formatter csv":              "json",
		"mode both":                               "use active-active or active-passive",
		"mode --dry-run":                          "needs the mode",
	} {
		got := agentctl(t.Context(), file, strings.Fields(args)...)
		if got.code != exitUsage || !strings.Contains(got.stderr, want) || strings.Contains(got.stderr, "hunter2") {
			t.Errorf("%s: got %+v, want %q", args, got, want)
		}
	}
}

func TestDrillTrustsOnlyTheNodesCertificates(t *testing.T) {
	status := healthy()
	status.Nodes[1].Certificate = &control.Certificate{SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("held")))}
	check(t, checkHeld([]byte("held"), status))
	if checkHeld([]byte("another"), status) == nil {
		t.Error("another certificate was trusted")
	}
}

func TestDrillChecksFirst(t *testing.T) {
	for want, spoil := range map[string]func(*control.Status){
		"no node is active":                   func(s *control.Status) { s.Active = "" },
		"n2 is not a passive that is in sync": func(s *control.Status) { s.Nodes[1].InSync = false },
	} {
		status := healthy()
		spoil(&status)
		file := writeConfig(t, "")
		serveControl(t, file, status, func() { t.Error("failed over") })
		// Were the check to pass, this URL would stop the drill before it dials.
		agentctl(t.Context(), file, "drill", "--to", "n2", "--amqp-url", "none").wantFailure(t, want)
	}
}

func TestClientURLs(t *testing.T) {
	settings := &config.Config{
		DefaultUser: "app", DefaultPass: "p@ss w/#",
		Nodes:     map[string]string{"n1": "10.0.0.1", "n2": "host"},
		Listeners: []string{":5673", ":5674"},
	}
	const login = "amqp://app:p%40ss%20w%2F%23@"
	if got := clientURLs(settings); !slices.Equal(got, []string{login + "10.0.0.1:5673/", login + "host:5673/"}) {
		t.Errorf("got %v", got)
	}
	settings.VIPs = []netip.Prefix{netip.MustParsePrefix("fd00::9/64"), netip.MustParsePrefix("10.0.0.9/24")}
	if got := clientURLs(settings); !slices.Equal(got, []string{login + "[fd00::9]:5673/"}) {
		t.Errorf("got %v", got)
	}
}

package compat

import (
	"encoding/json"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/warrenmq/warren/broker/migrate"
	"github.com/warrenmq/warren/test/internal/lab"
)

// migrator runs agentctl migrate on a host.
type migrator struct {
	host      *lab.Host
	arguments []string
}

// migration is one run.
type migration struct {
	t              *testing.T
	cmd            *lab.Cmd
	stdout, stderr strings.Builder
	wait           func() int
}

func (m migrator) start(t *testing.T, arguments ...string) *migration {
	t.Helper()
	run := &migration{t: t, cmd: m.host.Command(lab.Binary(t, "agentctl"), append(append([]string{"migrate"}, m.arguments...), arguments...)...)}
	run.cmd.Stdout, run.cmd.Stderr = &run.stdout, &run.stderr
	must(t, run.cmd.Start())
	run.wait = sync.OnceValue(func() int {
		_ = run.cmd.Wait() // the status tells
		return run.cmd.ProcessState.ExitCode()
	})
	t.Cleanup(run.kill)
	return run
}

func (m *migration) kill() {
	_ = m.cmd.Process.Kill() // it may have ended
	m.wait()
}

func (m *migration) interrupt() *migration {
	must(m.t, m.cmd.Process.Signal(os.Interrupt))
	return m
}

// expect waits for the end, and returns the standard output.
func (m *migration) expect(status int, parts ...string) string {
	m.t.Helper()
	got := m.wait()
	output := m.stdout.String() + m.stderr.String()
	if got != status {
		m.t.Fatalf("migrate ended with %d, want %d:\n%s", got, status, output)
	}
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), part) {
			m.t.Errorf("no %q in:\n%s", part, output)
		}
	}
	if strings.Contains(output, lab.Password) || strings.Contains(output, applicationsPassword) || strings.Contains(output, url.PathEscape(applicationsPassword)) {
		m.t.Errorf("there is a password in:\n%s", output)
	}
	return m.stdout.String()
}

// outcomes is expect for a run with --json.
func (m *migration) outcomes(status int) []migrate.Outcome {
	m.t.Helper()
	var result struct{ Queues []migrate.Outcome }
	must(m.t, json.Unmarshal([]byte(m.expect(status)), &result))
	return result.Queues
}

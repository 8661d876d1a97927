// Package child runs another project's long-lived program for the length of a test.
package child

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

const tailBytes = 8 << 10

// Process is a program and all that it starts.
type Process struct {
	t       testing.TB
	name    string
	logFile string
	exited  chan struct{}
}

// Start gives the command a PID namespace, so that even a descendant that turns
// itself into a daemon ends with the test. A failed test prints the output's end.
func Start(t testing.TB, cmd *lab.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, name: filepath.Base(cmd.Path), logFile: filepath.Join(t.TempDir(), "output"), exited: make(chan struct{})}
	log, err := os.Create(p.logFile)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWPID
	if err := cmd.Start(); err != nil {
		t.Fatalf("start %s: %v", p.name, err)
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // any exit before the test's end is a failure
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have exited
		<-p.exited
		if output := p.read(); t.Failed() {
			t.Logf("the end of the output of %s:\n%s", p.name, output[max(0, len(output)-tailBytes):])
		}
	})
	return p
}

// Output returns all that the program has printed. It fails the test if the
// program has exited, which ends any wait for more.
func (p *Process) Output() string {
	p.t.Helper()
	select {
	case <-p.exited:
		p.t.Fatalf("%s has exited", p.name)
	default:
	}
	return p.read()
}

func (p *Process) read() string {
	output, err := os.ReadFile(p.logFile)
	if err != nil {
		p.t.Errorf("read the output of %s: %v", p.name, err)
	}
	return string(output)
}

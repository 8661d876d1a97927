package resource

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
)

func TestAStopWaitsForWhatIsLeftOfAKilledStart(t *testing.T) {
	hangs := config.Resource{Name: "files", Agent: filepath.Join(t.TempDir(), "agent"), StartTimeout: 300 * time.Millisecond, StopTimeout: 300 * time.Millisecond}
	if err := os.WriteFile(hangs.Agent, []byte("#!/bin/sh\n[ $1 = stop ] || sleep 100\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	group := NewGroup([]config.Resource{hangs}, func(text string) string { return text }, func(string, control.ResourceState) {})
	files := group.members[0]
	killedStart := &files.driver.(*ocf).killedStart
	if err := group.Start(t.Context(), func() error { return nil }); err == nil || killedStart.Load() == 0 {
		t.Fatalf("the start ended with %v, and its group is %d", err, killedStart.Load())
	}

	// Only a dead disk makes a process outlive SIGKILL, so one that was never sent it stands in.
	survivor := exec.CommandContext(t.Context(), "sleep", "100")
	survivor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := survivor.Start(); err != nil {
		t.Fatal(err)
	}
	killedStart.Store(int64(survivor.Process.Pid))
	if group.Stop() == nil {
		t.Error("it counts as stopped while its start goes on")
	}

	_ = survivor.Process.Kill()
	files.StopTimeout = time.Minute
	if err := group.Stop(); err != nil {
		t.Errorf("with only a zombie left, the stop ended with %v", err)
	}
	_ = survivor.Wait()
}

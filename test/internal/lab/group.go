package lab

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// group is a process and its descendants. The leader is not reaped until end,
// so the group's id cannot pass to a stranger while it may still be signalled.
type group struct {
	cmd    *Cmd
	id     int
	exited chan struct{}
}

func startGroup(cmd *Cmd) (*group, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g := &group{cmd: cmd, id: cmd.Process.Pid, exited: make(chan struct{})}
	go func() {
		defer close(g.exited)
		for errors.Is(unix.Waitid(unix.P_PID, g.id, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
			continue
		}
	}()
	return g, nil
}

func (g *group) signal(signal syscall.Signal) error { return unix.Kill(-g.id, signal) }

func (g *group) leaderExited() bool {
	select {
	case <-g.exited:
		return true
	default:
		return false
	}
}

// end kills whatever is left, waits until it has let go of its files and
// ports, and returns the leader's exit status as a shell would give it.
func (g *group) end() (int, error) {
	if err := g.signal(unix.SIGKILL); err != nil {
		return 0, err
	}
	err := retry(func() error {
		if states := g.states(); len(states) > 0 || !g.leaderExited() {
			return fmt.Errorf("process group %d outlives SIGKILL, in states %q", g.id, states)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if err := g.cmd.Wait(); g.cmd.ProcessState == nil {
		return 0, err
	}
	status := g.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return status.ExitStatus(), nil
}

// states has a letter of proc_pid_stat(5) for each member that is not yet dead.
func (g *group) states() string {
	const state, processGroup, threads = 0, 2, 17 // counted from after the name
	var states string
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, err := os.ReadFile(file)
		if err != nil {
			continue // it has gone
		}
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) <= threads || fields[processGroup] != strconv.Itoa(g.id) {
			continue
		}
		if dead := fields[state] == "Z" && fields[threads] == "1"; !dead {
			states += fields[state]
		}
	}
	return states
}

//go:build linux

package demo

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/warrenmq/warren/agent/config"
)

// node is one daemon, which may be started more than once.
type node struct {
	name     string
	settings *config.Config
	ports    []int
	logFile  string

	process *os.Process
	stop    context.CancelFunc
	exited  chan struct{}
}

func (n *node) listener() string {
	return n.settings.Listeners[0]
}

func (n *node) start(program string, outlive bool, onExit func(error)) error {
	log, err := os.OpenFile(n.logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	wanted, stop := context.WithCancel(context.Background())
	command := exec.CommandContext(wanted, program, "--config", n.settings.File)
	command.Stdout, command.Stderr = log, log
	// In a group of its own, a node does not get the terminal's Ctrl-C, and can be
	// killed together with its etcd.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	if !outlive {
		command.SysProcAttr.Pdeathsig = syscall.SIGKILL
	}
	if err := command.Start(); err != nil {
		stop()
		return fmt.Errorf("start %s: %w", n.name, err)
	}

	exited := make(chan struct{})
	n.process, n.stop, n.exited = command.Process, stop, exited
	go func() {
		defer close(exited)
		_ = command.Wait()
		if wanted.Err() == nil {
			onExit(fmt.Errorf("%s ended by itself (%s)", n.name, command.ProcessState))
		}
	}()
	return nil
}

// kill sends SIGKILL if the node is running, and waits for it to end.
func (n *node) kill() {
	if n.process != nil {
		n.stop()
		<-n.exited
	}
}

// awaitFreePorts shows that a killed node's etcd, which is not this process's
// child and cannot be waited for, has gone too.
func (n *node) awaitFreePorts(ctx context.Context) error {
	address := n.settings.Nodes[n.name]
	for _, port := range n.ports {
		for tryListen(address, port) != nil {
			if ctx.Err() != nil {
				return fmt.Errorf("waiting for %s:%d to be free: %w", address, port, context.Cause(ctx))
			}
			time.Sleep(pollInterval)
		}
	}
	return nil
}

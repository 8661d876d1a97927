package lab

import (
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// killProcesses ends all that runs on the host, even what has left its daemon's process group.
func (h *Host) killProcesses() {
	for found := true; found; {
		found = false
		for _, process := range h.processes() {
			found = unix.Kill(process.PID, unix.SIGKILL) == nil || found
		}
	}
}

// Switch is a way to cut a node's power from any goroutine. It stops every process of the node.
type Switch struct {
	node *Node
	// cuts counts those made, and awaited those that the test has expected.
	cuts    atomic.Int32
	awaited int32
}

// NewSwitch fails the test at its end if the power was cut more often than the test waited for.
func NewSwitch(n *Node) *Switch {
	s := &Switch{node: n}
	n.t.Cleanup(func() {
		if cuts := s.cuts.Load(); cuts != s.awaited {
			n.t.Errorf("the power of %s was cut %d times, and not %d", n.Name, cuts, s.awaited)
		}
		if n.daemon != nil && !n.exitedUnasked() {
			n.reap()
		}
		n.killProcesses()
	})
	return s
}

func (s *Switch) cut(by string) {
	s.node.network.note("%s cuts the power of %s", by, s.node.Name)
	s.node.Host.PowerOff()
	s.node.killProcesses()
	s.cuts.Add(1)
}

// Pull cuts the power by hand.
func (s *Switch) Pull() {
	s.node.t.Helper()
	s.cut("a hand")
	s.WaitCut()
}

// WaitCut waits for the next cut, and leaves the node as PowerOff does.
func (s *Switch) WaitCut() {
	n := s.node
	n.t.Helper()
	n.network.WaitFor("the power of "+n.Name+" to be cut", func() bool { return s.cuts.Load() > s.awaited })
	s.awaited++
	if n.daemon != nil {
		n.reap()
	}
	n.PowerOff()
}

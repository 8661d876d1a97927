package lab

import (
	"os"
	"syscall"
	"time"
)

// Start powers the node on if it is off, and starts its daemon without waiting for it.
func (n *Node) Start() {
	n.t.Helper()
	if n.daemon != nil {
		n.t.Fatalf("start %s: it is started already", n.Name)
	}
	n.PowerOn()
	log, err := os.OpenFile(n.logFile, os.O_WRONLY|os.O_APPEND, 0)
	must(n.t, "open the log", err)
	defer log.Close()

	cmd := n.Command(n.warrend, "--config", n.ConfigFile)
	cmd.Stdout, cmd.Stderr = log, log
	n.network.note("starting %s", n.Name)
	n.daemon, err = startGroup(cmd)
	must(n.t, "start "+n.Name, err)
}

// Stop sends the daemon SIGTERM and returns its exit status.
func (n *Node) Stop() int {
	n.t.Helper()
	n.Signal(syscall.SIGTERM)
	return n.WaitExit()
}

// Signal signals the daemon alone, and not its children.
func (n *Node) Signal(signal syscall.Signal) {
	n.t.Helper()
	n.network.note("sending %s the signal %q", n.Name, signal)
	must(n.t, "signal "+n.Name, syscall.Kill(n.PID(), signal))
}

// SignalEtcd signals the daemon's etcd, which must be running.
func (n *Node) SignalEtcd(signal syscall.Signal) {
	n.t.Helper()
	n.network.note("sending the etcd of %s the signal %q", n.Name, signal)
	for _, process := range n.processes() {
		stat, _ := process.Stat() // it may have exited
		if args, _ := process.CmdLine(); stat.PPID == n.PID() && len(args) > 0 && args[len(args)-1] == "etcd" {
			must(n.t, "signal the etcd of "+n.Name, syscall.Kill(process.PID, signal))
			return
		}
	}
	n.t.Fatalf("%s has no etcd process", n.Name)
}

// WaitExit waits for the daemon to exit, kills any child that it left, and
// returns its exit status: 128 and the signal's number if one killed it.
func (n *Node) WaitExit() int {
	n.t.Helper()
	select {
	case <-n.started().exited:
	case <-time.After(patience):
		_ = n.daemon.signal(syscall.SIGQUIT) // puts the stacks in the log
		select {
		case <-n.daemon.exited:
		case <-time.After(statusTimeout):
		}
		n.t.Fatalf("%s did not exit in %s", n.Name, patience)
	}
	return n.reap()
}

// Kill sends SIGKILL to the daemon and its children, and waits until they are
// gone. The host stays up, so its kernel resets their connections.
func (n *Node) Kill() {
	n.t.Helper()
	KillAll(n)
}

// KillAll is Kill for several nodes at the same moment, so that none can react to another's death.
func KillAll(nodes ...*Node) {
	for _, n := range nodes {
		n.t.Helper()
		n.signalAll("killing", syscall.SIGKILL)
	}
	for _, n := range nodes {
		n.reap()
	}
}

// PowerOff makes the node fall silent, kills its processes, and drops the
// writes that they had not synced.
func (n *Node) PowerOff() {
	n.t.Helper()
	PowerOffAll(n)
}

// PowerOffAll is PowerOff for several nodes, which all stop before any disk does.
func PowerOffAll(nodes ...*Node) {
	for _, n := range nodes {
		if n.daemon != nil {
			n.signalAll("stopping", syscall.SIGSTOP)
		}
	}
	for _, n := range nodes {
		n.Host.PowerOff()
		n.cutSAN()
		if n.daemon != nil {
			// Before the disk goes, or they would live to log its errors.
			n.signalAll("killing", syscall.SIGKILL)
			defer n.reap()
		}
		if n.disk != nil {
			must(n.t, "power off the disk of "+n.Name, n.disk.powerOff())
		}
	}
}

// PowerOn brings back the host and its disk, but does not start the daemon.
func (n *Node) PowerOn() {
	n.t.Helper()
	n.Host.PowerOn()
	if n.disk != nil {
		must(n.t, "power on the disk of "+n.Name, n.disk.powerOn())
	}
}

// Freeze sends SIGSTOP to the daemon and its children. The host's kernel carries on.
func (n *Node) Freeze() {
	n.t.Helper()
	n.signalAll("freezing", syscall.SIGSTOP)
	n.frozen = true
}

// Thaw undoes Freeze.
func (n *Node) Thaw() {
	n.t.Helper()
	n.signalAll("thawing", syscall.SIGCONT)
	n.frozen = false
}

func (n *Node) started() *group {
	n.t.Helper()
	if n.daemon == nil {
		n.t.Fatalf("%s is not started", n.Name)
	}
	return n.daemon
}

func (n *Node) exitedUnasked() bool { return n.daemon != nil && n.daemon.leaderExited() }

func (n *Node) signalAll(doing string, signal syscall.Signal) {
	n.t.Helper()
	if n.exitedUnasked() {
		n.t.Fatalf("%s %s: it had exited by itself, with status %d", doing, n.Name, n.reap())
	}
	n.network.note("%s %s", doing, n.Name)
	must(n.t, doing+" "+n.Name, n.started().signal(signal))
}

func (n *Node) reap() int {
	n.t.Helper()
	status, err := n.daemon.end()
	if err != nil {
		n.t.Errorf("end %s: %v", n.Name, err)
	}
	n.daemon, n.frozen = nil, false
	return status
}

func (n *Node) dismantle() {
	if n.exitedUnasked() {
		n.t.Errorf("%s exited by itself, with status %d", n.Name, n.reap())
	} else if n.daemon != nil {
		n.reap()
	}
	if n.disk != nil {
		if err := n.disk.close(); err != nil {
			n.t.Errorf("remove the disk of %s: %v", n.Name, err)
		}
	}
}

package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// namespace is a network namespace that only a descriptor keeps alive.
type namespace struct {
	mu     sync.RWMutex
	handle netns.NsHandle
}

func newNamespace() (*namespace, error) {
	ns := new(namespace)
	return ns, onBorrowedThread(func() (err error) {
		ns.handle, err = netns.New()
		return err
	})
}

// onBorrowedThread lets f change its thread's namespace, and changes it back.
// Letting the thread die instead would kill every child that it ever started,
// because the parent-death signal follows the thread.
func onBorrowedThread(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Get()
	if err != nil {
		return err
	}
	defer home.Close()
	defer func() {
		if now, err := netns.Get(); err == nil {
			defer now.Close()
			if now.Equal(home) {
				return // f failed to leave, perhaps for want of the right to
			}
		}
		if err := netns.Set(home); err != nil {
			panic(fmt.Sprintf("lab: a thread cannot return to its namespace: %v", err))
		}
	}()
	return f()
}

// inode is zero once the namespace is closed.
func (ns *namespace) inode() uint64 {
	ns.mu.RLock()
	defer ns.mu.RUnlock()
	var stat unix.Stat_t
	_ = unix.Fstat(int(ns.handle), &stat)
	return stat.Ino
}

func (ns *namespace) do(f func() error) error {
	return onBorrowedThread(func() error {
		if err := ns.enter(); err != nil {
			return err
		}
		return f()
	})
}

func (ns *namespace) enter() error {
	ns.mu.RLock()
	defer ns.mu.RUnlock()
	if !ns.handle.IsOpen() {
		return errors.New("the host is off")
	}
	return netns.Set(ns.handle)
}

func (ns *namespace) close() {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.handle.IsOpen() {
		_ = ns.handle.Close() // which also marks it closed
	}
}

// setSysctl acts on the calling thread's namespace.
func setSysctl(name, value string) error {
	return os.WriteFile("/proc/sys/"+name, []byte(value), 0)
}

// Cmd is an exec.Cmd that runs inside a namespace, in a process group of its
// own, and is killed if the test binary dies.
type Cmd struct {
	*exec.Cmd
	ns *namespace
}

func (ns *namespace) command(name string, args ...string) *Cmd {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	// A program built with -race otherwise sleeps for a second as it exits.
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"), "DBUS_SYSTEM_BUS_ADDRESS=unix:abstract="+busSocket)
	return &Cmd{Cmd: cmd, ns: ns}
}

// Start is exec.Cmd's, inside the namespace.
func (c *Cmd) Start() error { return c.ns.do(c.Cmd.Start) }

// Run is exec.Cmd's, inside the namespace.
func (c *Cmd) Run() error { return c.ns.do(c.Cmd.Run) }

// Output is exec.Cmd's, inside the namespace.
func (c *Cmd) Output() ([]byte, error) { return within(c.ns, c.Cmd.Output) }

// CombinedOutput is exec.Cmd's, inside the namespace.
func (c *Cmd) CombinedOutput() ([]byte, error) { return within(c.ns, c.Cmd.CombinedOutput) }

func within[Result any](ns *namespace, f func() (Result, error)) (result Result, err error) {
	err = ns.do(func() error {
		result, err = f()
		return err
	})
	return result, err
}

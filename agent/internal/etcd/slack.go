package etcd

import (
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// timerSlack is how late the kernel may wake the member. Go's runtime polls every
// 20 µs for as long as a process is awake, which would double an idle member's cost.
const timerSlack = time.Millisecond

// startDrowsy starts a child with timerSlack, which it can only inherit from a thread.
func startDrowsy(child *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	setSlack := func(slack time.Duration) { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0) } // it cannot fail
	setSlack(timerSlack)
	defer setSlack(0) // the thread's default
	return child.Start()
}

package main

import (
	"syscall"
	"time"
)

// timerSlack is how late the kernel may end a sleep. Go's timers are no finer anyway.
const timerSlack = time.Millisecond

// relaxTimers keeps a thread of Go's runtime from waking every 20 µs for as long as
// the process is busy. Children inherit it.
func relaxTimers() {
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(timerSlack), 0) // refused only in a build with cgo
}

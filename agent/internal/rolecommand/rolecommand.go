// Package rolecommand runs an operator's program after each change of a node's role.
package rolecommand

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// maxWaiting changes are kept. Beyond that the oldest go, so the last word is always right.
	maxWaiting     = 64
	maxOutputBytes = 4 << 10
	// outputGrace is how long a child that the program leaves behind may hold its output open.
	outputGrace = time.Second
)

// Role is what the program is told. There are fewer than in a status.
type Role string

// The roles. A node starts from Stopped.
const (
	Active  Role = "active"
	Passive Role = "passive"
	Stopped Role = "stopped"
)

type change struct {
	from, to Role
	epoch    uint64
	reason   string
}

// Runner runs one program at a time, in the order of the changes. A nil Runner does nothing.
type Runner struct {
	command []string
	timeout time.Duration
	node    string
	log     *slog.Logger

	life    context.Context
	end     context.CancelFunc
	working sync.WaitGroup

	mu      sync.Mutex
	role    Role
	waiting []change
	busy    bool
	trouble error
}

// New returns nil for an empty command, and an error for a program that cannot be run.
func New(command []string, timeout time.Duration, node string, log *slog.Logger) (*Runner, error) {
	if len(command) == 0 {
		return nil, nil
	}
	if _, err := exec.LookPath(command[0]); err != nil {
		if program, _, spaced := strings.Cut(command[0], " "); spaced { // the rest may be a password
			return nil, fmt.Errorf("no shell splits the text that starts with %q, and there is no program of that whole name", program)
		}
		return nil, err
	}
	r := &Runner{command: command, timeout: timeout, node: node, log: log, role: Stopped}
	r.life, r.end = context.WithCancel(context.Background())
	return r, nil
}

// Tell returns at once. It passes over a role that the node has already.
func (r *Runner) Tell(role Role, epoch uint64, reason string) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if role == r.role {
		return
	}
	if len(r.waiting) == maxWaiting {
		r.log.Warn("on_role_change is too far behind, so it misses a change", "role", r.waiting[0].to, "epoch", r.waiting[0].epoch)
		r.waiting = r.waiting[1:]
	}
	r.waiting, r.role = append(r.waiting, change{r.role, role, epoch, reason}), role
	if !r.busy {
		r.busy = true
		r.working.Go(r.work)
	}
}

// Trouble is how the last run failed, or nil.
func (r *Runner) Trouble() error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.trouble
}

// Close gives all that is still to run one time-out in all. Nothing may be told afterwards.
func (r *Runner) Close() {
	if r != nil {
		defer time.AfterFunc(r.timeout, r.end).Stop()
		r.working.Wait()
	}
}

func (r *Runner) work() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.waiting) > 0 {
		next := r.waiting[0]
		r.waiting = r.waiting[1:]
		r.mu.Unlock()
		err := r.run(next)
		r.mu.Lock()
		r.trouble = err
	}
	r.busy = false
}

func (r *Runner) run(c change) error {
	ctx, cancel := context.WithTimeout(r.life, r.timeout)
	defer cancel()
	var output head
	cmd := exec.CommandContext(ctx, r.command[0], slices.Concat(r.command[1:], []string{string(c.to)})...)
	cmd.Env = append(os.Environ(),
		"WARREN_NODE="+r.node, "WARREN_ROLE="+string(c.to), "WARREN_PREVIOUS_ROLE="+string(c.from),
		"WARREN_EPOCH="+strconv.FormatUint(c.epoch, 10), "WARREN_REASON="+strings.ReplaceAll(c.reason, "\x00", " "))
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, outputGrace
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }

	err := cmd.Run()
	log := r.log.With("role", c.to, "epoch", c.epoch, "output", strings.TrimSpace(string(output)))
	if cmd.ProcessState != nil && cmd.ProcessState.Success() {
		log.Info("ran on_role_change")
		return nil
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("it did not finish within %s", r.timeout)
	}
	log.Warn("on_role_change failed", "error", err)
	return fmt.Errorf("on_role_change failed when %s became %s: %w; its output is in the log there", r.node, c.to, err)
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutputBytes-len(*h))]...)
	return len(p), nil
}

package fence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	maxOutputBytes = 1 << 20
	maxQuotedRunes = 200
	// orphanOutputDelay is how long a child that outlives the agent may keep its output open.
	orphanOutputDelay = time.Second
)

// exitError is an agent that ran to its end and did not succeed.
type exitError struct {
	action, output string
	status         int
}

func (e exitError) Error() string {
	return fmt.Sprintf("%s failed with exit status %d%s", e.action, e.status, e.output)
}

// Program returns the path of the device's agent, or an error if it is not installed.
func (d Device) Program() (string, error) {
	path, err := exec.LookPath(d.Agent)
	if err != nil && filepath.Base(d.Agent) == d.Agent {
		if path, err := exec.LookPath(filepath.Join("/usr/sbin", d.Agent)); err == nil {
			return path, nil
		}
	}
	return path, err
}

// run returns the agent's standard output.
func (d Device) run(ctx context.Context, action string) ([]byte, error) {
	program, err := d.Program()
	if err != nil {
		return nil, err
	}
	d.Options = d.withoutDisabledFlags(ctx)
	input, err := d.input(action)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, d.Timeout, fmt.Errorf("no answer in %s", d.Timeout))
	defer cancel()

	var stdout, stderr cappedBuffer
	cmd := exec.CommandContext(ctx, program)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = strings.NewReader(input), &stdout, &stderr, orphanOutputDelay
	// An agent must not shoot after its caller has lost the right to, or has died.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	runtime.LockOSThread() // the parent-death signal follows the thread
	defer runtime.UnlockOSThread()

	switch err := cmd.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stdout.kept, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%s was given up: %w", action, context.Cause(ctx))
	case cmd.ProcessState != nil && cmd.ProcessState.Exited():
		return nil, exitError{action, d.quote(stdout.lines() + "\n" + stderr.lines()), cmd.ProcessState.ExitCode()}
	default:
		return nil, fmt.Errorf("%s failed: %w", action, err)
	}
}

// input ends with the action, which no option can then override. With none, an agent reboots the node.
func (d Device) input(action string) (string, error) {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(d.Options)) {
		if strings.ContainsAny(name, "=\r\n\x00") || strings.ContainsAny(d.Options[name], "\r\n\x00") {
			return "", fmt.Errorf("the option %q does not fit on one line as name=value", name)
		}
		fmt.Fprintf(&lines, "%s=%s\n", name, d.Options[name])
	}
	return lines.String() + "action=" + action + "\n", nil
}

// quote picks the last line that is not blank or an agent's hint at its --help.
func (d Device) quote(output string) string {
	if d.Redact == nil {
		return ""
	}
	for _, line := range slices.Backward(strings.Split(d.Redact(output), "\n")) {
		if _, message, stamped := strings.Cut(line, " ERROR: "); stamped {
			line = message // without its time, so that the same failure reads the same
		}
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "Please use '-h'") {
			return fmt.Sprintf(" (%.*q)", maxQuotedRunes, line)
		}
	}
	return ""
}

// cappedBuffer keeps the start of what is written to it.
type cappedBuffer struct {
	kept []byte
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	b.kept = append(b.kept, p[:min(len(p), maxOutputBytes-len(b.kept))]...)
	return len(p), nil
}

// lines leaves out one that was cut short, in which half a secret could go unrecognised.
func (b *cappedBuffer) lines() string {
	if len(b.kept) == maxOutputBytes {
		return string(b.kept[:bytes.LastIndexByte(b.kept, '\n')+1])
	}
	return string(b.kept)
}

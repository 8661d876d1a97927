package resource

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/warrenmq/warren/agent/internal/config"
)

const (
	maxQuotedRunes = 200
	reasonPrefix   = "ocf-exit-reason:"
)

// The exit statuses of the OCF resource agent API 1.1.
const (
	ocfBadArguments  = 2
	ocfNoPrivileges  = 4
	ocfNotInstalled  = 5
	ocfNotConfigured = 6
	ocfNotRunning    = 7
	ocfDegraded      = 190
)

var ocfMeanings = map[int]string{
	1: "generic error", ocfBadArguments: "invalid parameter", 3: "unimplemented", ocfNoPrivileges: "insufficient privileges",
	ocfNotInstalled: "not installed", ocfNotConfigured: "not configured", ocfNotRunning: "not running",
}

// ocf is a resource agent with its parameters.
type ocf struct {
	config.Resource
	redact func(string) string
	// killedStart is the process group of a start that was given up, until that is empty.
	killedStart atomic.Int64
}

type ocfError struct {
	status int
	said   string
}

func (e ocfError) Error() string {
	return fmt.Sprintf("exit status %d, %s%s", e.status, cmp.Or(ocfMeanings[e.status], "unexpected"), e.said)
}

func (o *ocf) installed(context.Context) error {
	_, err := exec.LookPath(o.Agent)
	return err
}

func (o *ocf) start(ctx context.Context) error { return o.run(ctx, "start", o.StartTimeout, 0) }

func (o *ocf) stop(ctx context.Context) error {
	// A mount that waits for a dead disk outlives SIGKILL, and could take effect after the stop.
	if err := awaitGroupEnd(ctx, int(o.killedStart.Load())); err != nil {
		return err
	}
	o.killedStart.Store(0)
	err := o.run(ctx, "stop", o.StopTimeout, 0)
	switch exit, _ := errors.AsType[ocfError](err); exit.status {
	case ocfNotRunning:
		return nil
	case ocfBadArguments, ocfNoPrivileges, ocfNotInstalled, ocfNotConfigured:
		// It would refuse on every node, and no fence would mend that.
		if errors.Is(o.monitor(ctx, true), errStopped) {
			return nil
		}
	}
	return err
}

func (o *ocf) monitor(ctx context.Context, probe bool) error {
	interval := o.MonitorInterval
	if probe {
		interval = 0 // which is how an agent knows
	}
	err := o.run(ctx, "monitor", o.MonitorTimeout, interval)
	switch exit, _ := errors.AsType[ocfError](err); {
	case exit.status == ocfDegraded:
		return nil
	case exit.status == ocfNotRunning:
		return fmt.Errorf("%w%s", errStopped, exit.said)
	case probe && (exit.status == ocfNotInstalled || exit.status == ocfBadArguments):
		return unfitError{fmt.Errorf("%w: %w", errLacksFiles, exit)}
	case probe && exit.status == ocfNotConfigured:
		return unfitError{fmt.Errorf("the agent rejects its params: %w", exit)}
	case probe && exit.status == ocfNoPrivileges:
		return unfitError{fmt.Errorf("the agent needs root, which the drop-in resources.conf gives: %w", exit)}
	}
	return err
}

func (o *ocf) run(ctx context.Context, action string, timeout, interval time.Duration) error {
	output, err := newOutput()
	if err != nil {
		return err
	}
	defer output.Close()
	defer limitOutput(output)()
	cmd := exec.CommandContext(ctx, o.Agent, action)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", o.environment(timeout, interval), output, output
	// A start must not carry on behind the back of the stop that follows it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error {
		if action == "start" {
			o.killedStart.Store(int64(cmd.Process.Pid))
		}
		return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}

	// An agent that waits for a dead disk cannot even be killed, so nobody waits for it.
	ended := make(chan error, 1)
	go func() {
		runtime.LockOSThread() // the parent-death signal follows the thread
		defer runtime.UnlockOSThread()
		ended <- cmd.Run()
	}()
	select {
	case err = <-ended:
	case <-ctx.Done():
		select {
		case err = <-ended:
		case <-time.After(time.Second):
			return errUnkillable
		}
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return ocfError{exit.ExitCode(), o.quote(output)}
	}
	return err
}

var errUnkillable = errors.New("its agent outlives SIGKILL")

func (o *ocf) environment(timeout, interval time.Duration) []string {
	env := []string{
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"OCF_ROOT=" + config.OCFRoot, "OCF_RA_VERSION_MAJOR=1", "OCF_RA_VERSION_MINOR=1",
		"OCF_RESOURCE_INSTANCE=" + o.Name,
		"OCF_RESOURCE_PROVIDER=" + filepath.Base(filepath.Dir(o.Agent)),
		"OCF_RESOURCE_TYPE=" + filepath.Base(o.Agent),
		"OCF_EXIT_REASON_PREFIX=" + reasonPrefix,
		fmt.Sprint("OCF_RESKEY_CRM_meta_timeout=", timeout.Milliseconds()),
		fmt.Sprint("OCF_RESKEY_CRM_meta_interval=", interval.Milliseconds()),
	}
	for name, value := range o.Params {
		env = append(env, "OCF_RESKEY_"+name+"="+value)
	}
	return env
}

// quote picks the agent's exit reason, or else its last whole line.
func (o *ocf) quote(output *os.File) string {
	printed, _ := io.ReadAll(io.NewSectionReader(output, 0, maxOutputBytes))
	text := o.redact(string(printed[:bytes.LastIndexByte(printed, '\n')+1]))
	text = strings.TrimSpace(text)
	line := text[strings.LastIndexByte(text, '\n')+1:]
	if at := strings.LastIndex(text, reasonPrefix); at >= 0 {
		line, _, _ = strings.Cut(text[at+len(reasonPrefix):], "\n")
	}
	if line == "" {
		return ""
	}
	return fmt.Sprintf(" (%.*q)", maxQuotedRunes, line)
}

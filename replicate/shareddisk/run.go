package shareddisk

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

const maxComplaintRunes = 300

// program also looks where a user's PATH does not.
func program(name string) string {
	for _, path := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if _, err := exec.LookPath(path); err == nil {
			return path
		}
	}
	return name
}

// run returns a program's standard output. An error has what it complained of, on one line.
func run(ctx context.Context, name string, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program(name), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "LC_ALL=C"), &stdout, &stderr
	// drbdadm leaves the work to a child, which must not promote after it has been given up on.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); err != nil {
		complaint := cmp.Or(strings.Join(strings.Fields(stderr.String()), " "), err.Error())
		return "", fmt.Errorf("%s %s failed: %.*s", name, args[0], maxComplaintRunes, complaint)
	}
	return stdout.String(), nil
}

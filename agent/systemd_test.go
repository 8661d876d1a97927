package agent

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
)

func TestSystemdsWatchdogIsFedOnlyWhileTheLoopTurns(t *testing.T) {
	systemd, err := net.ListenPacket("unixgram", t.TempDir()+"/n")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("NOTIFY_SOCKET", systemd.LocalAddr().String())
	t.Setenv("WATCHDOG_USEC", "40000")
	t.Setenv("WATCHDOG_PID", "")
	await := func(want string) {
		t.Helper()
		_ = systemd.SetDeadline(time.Now().Add(time.Minute))
		for buffer := make([]byte, 1<<10); ; {
			n, _, err := systemd.ReadFrom(buffer)
			if err != nil {
				t.Fatalf("systemd was not told %q: %v", want, err)
			} else if strings.ReplaceAll(string(buffer[:n]), "\n", "|") == want {
				return
			}
		}
	}

	a := &agent{cfg: new(config.Config)}
	a.state.report.Role, a.state.report.Reason = control.RolePassive, "following\nWATCHDOG=1"
	a.loopLeft()
	defer background(a.keepSystemdInformed)()
	defer systemd.Close() // first, since a sender waits while the socket is full
	const status = "STATUS=passive: following WATCHDOG=1"
	await("READY=1")
	await(status + "|WATCHDOG=1")
	a.liveness.expectWithin(0)
	await(status)
	a.loopTurned()
	await(status + "|WATCHDOG=1")
}

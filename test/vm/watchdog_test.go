//go:build vm

package vm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/internal/lab"
)

// worker is a resource agent. The console can be read without a guest's help, and so at the moment that it is reset.
const worker = `#!/bin/sh
case $1 in
start) echo "the worker starts" >/dev/console; : >/run/worker ;;
stop) rm -f /run/worker ;;
monitor) [ -e /run/worker ] || exit 7 ;;
esac
`

func workerStarts(g *guest) int { return strings.Count(g.console(), "the worker starts") }

func TestSoftdogResetsAFrozenActiveBeforeItsSuccessorStarts(t *testing.T) {
	const (
		timeout       = 15 * time.Second
		watchdogState = "cat /sys/class/watchdog/watchdog0/state"
	)
	s := newSite(t)
	s.startWitness(nil)
	for _, g := range s.guests {
		g.write("/etc/warren/worker", worker, 0o700)
		g.configure(func(c lab.Config) {
			c.Set("fence", lab.Config{"watchdog": "/dev/watchdog", "watchdog_timeout": timeout.String()})
			c.Set("resources", []lab.Config{{"ocf": "/etc/warren/worker"}})
		})
		g.startWarrend()
	}
	first := s.waitSettled()
	second := s.other(first)
	traffic := s.startTraffic()
	traffic.flows()
	first.want(watchdogState, "active")
	second.want(watchdogState, "inactive")

	t.Log("a clean stop disarms the watchdog")
	first.stopWarrend()
	first.want(watchdogState, "inactive")
	first.want(fmt.Sprintf("sleep %.0f; [ -e /run/worker ] || echo stopped", timeout.Seconds()+1), "stopped")
	traffic.flows()
	first.startWarrend()
	s.makeActive(second)

	t.Log("a frozen daemon leaves its worker running, until the machine is reset")
	starts := workerStarts(first)
	second.signalWarrend("STOP")
	frozen := time.Now()
	second.run("[ -e /run/worker ]")
	s.waitFor("the reset", func() bool {
		if workerStarts(first) > starts && second.isOn() {
			t.Fatalf("the worker runs on %s, and %s is still on", first.name, second.name)
		}
		return !second.isOn()
	})
	reset := time.Since(frozen)
	if !second.wasResetByWatchdog() {
		t.Fatalf("%s went off for another reason", second.name)
	}
	s.waitFor("the worker to move", func() bool { return workerStarts(first) > starts })
	t.Logf("the reset came %s after the freeze, and the successor's worker %s after it", reset, time.Since(frozen))
	traffic.flows()

	t.Log("the machine rejoins with what its disk kept")
	s.boot(second)
	second.startWarrend()
	s.makeActive(second)
	if status := second.status(); status.Active != second.name || len(status.Unfenced) > 0 {
		t.Errorf("the status is %+v", status)
	}
	traffic.flows()
	traffic.finish()
}

//go:build system

package system

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

func TestAClusterFromTheManualSurvivesItsFaults(t *testing.T) {
	s := newSite(t, 3)
	s.install()
	traffic := s.startTraffic()
	flows := func() { must(t, traffic.Await(s.bounded(), 300)) }
	const cleanStops = "agentctl history | grep -c 'warrend was told to stop'"

	for _, fault := range []struct {
		name   string
		strike func(active *lab.Machine)
	}{
		{"agentctl failover", func(m *lab.Machine) {
			s.WaitFor("the status line", func() bool { return strings.HasPrefix(property(m, "StatusText"), "active: ") })
			m.Run("agentctl failover")
			s.WaitFor("the status line", func() bool { return strings.HasPrefix(property(m, "StatusText"), "passive: ") })
			want(t, m, "journalctl --output cat WARREN_BECAUSE='an operator asked' | tail -1 | cut -d' ' -f1-3", "handing over to")
		}},
		{"systemctl stop", func(m *lab.Machine) {
			m.Run("systemctl stop warrend")
			want(t, m, "systemctl show --value --property Result warrend", "success")
			other := s.others(m)[0]
			want(t, other, cleanStops, "1")
			if _, err := other.Try("agentctl safe_to_stop"); err == nil || !strings.Contains(err.Error(), "do not stop") {
				t.Fatalf("with a node down, safe_to_stop gives %v", err)
			}
			flows()
			m.Run("systemctl start warrend")
		}},
		{"SIGKILL", func(m *lab.Machine) {
			m.Run("systemctl kill --kill-whom=main --signal=KILL warrend")
			s.WaitFor("systemd to clean up", func() bool { return property(m, "SubState") == "auto-restart" })
			if m.Has(lab.VIP4.Addr()) {
				t.Fatal("the floating address has outlived the daemon")
			}
		}},
		{"a hung daemon", func(m *lab.Machine) {
			m.Run("systemctl kill --kill-whom=main --signal=STOP warrend")
			flows()
			s.WaitFor("the watchdog", func() bool { return strings.Contains(m.Run("journalctl --unit warrend"), "Watchdog timeout") })
		}},
		{"a shutdown", func(m *lab.Machine) {
			m.ShutDown()
			want(t, s.others(m)[0], cleanStops, "2")
			flows()
			m.Boot()
		}},
		{"a killed machine", func(m *lab.Machine) {
			m.PowerOff()
			flows()
			m.Boot()
		}},
		{"an upgrade", func(*lab.Machine) { s.upgrade("2", flows) }},
		{"a downgrade", func(*lab.Machine) { s.upgrade("1", flows) }},
	} {
		active := s.settled()
		flows()
		traffic.TakeGap()
		fault.strike(active)
		flows()
		t.Logf("%s: the longest gap in confirms was %s", fault.name, traffic.TakeGap())
	}

	report, err := traffic.Finish(s.bounded())
	must(t, err)
	must(t, report.Err())
	var timeouts int
	for _, m := range s.machines {
		timeouts += strings.Count(m.Run("journalctl --unit warrend"), "Watchdog timeout")
	}
	if timeouts != 1 {
		t.Errorf("the watchdog fired %d times for one hang", timeouts)
	}
}

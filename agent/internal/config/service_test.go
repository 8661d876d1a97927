package config

import (
	"net/netip"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestServiceKeys(t *testing.T) {
	path := save(t, "w.toml", `[service]
priority = -5
failback_after = "2h"
monitor_interval = "1s"
monitor_timeout = "2s"
migration_threshold = 7
failure_timeout = "7s"
ping_targets = ["10.77.0.254", "fe80::1%eth0"]
on_role_change = ["notify", "two words"]
on_role_change_timeout = "3s"
`)
	want := Service{
		Priority: -5, FailbackAfter: 2 * time.Hour, MonitorInterval: time.Second, MonitorTimeout: 2 * time.Second,
		MigrationThreshold: 7, FailureTimeout: 7 * time.Second,
		PingTargets:  []netip.Addr{netip.MustParseAddr("10.77.0.254"), netip.MustParseAddr("fe80::1%eth0")},
		OnRoleChange: []string{filepath.Join(path, "../notify"), "two words"}, OnRoleChangeTimeout: 3 * time.Second,
	}
	if got := mustLoad(t, path, testMachine).Service; !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestServiceMistakes(t *testing.T) {
	for line, want := range map[string]string{
		`priority = "high"`:          "service.priority: must be a whole number from -1000 to 1000",
		`migration_threshold = 0`:    "from 1 to 1000",
		`failback_after = 300`:       `or "never"`,
		`ping_targets = ["gateway"]`: `"gateway" is not one machine's IP address`,
		`failure_timeout = "20s"`:    "service.failure_timeout: failure_timeout (20s) must be longer",
		`on_role_change = [1]`:       "must be text in quotes",
	} {
		if _, err := load(save(t, "w.toml", "[service]\n"+line), testMachine); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", line, err)
		}
	}
}

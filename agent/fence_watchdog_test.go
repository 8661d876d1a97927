package agent

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// The packaged unit has a /dev of its own, in which the device is absent and not forbidden.
func TestAbsentWatchdogNamesTheDropIn(t *testing.T) {
	a := &agent{cfg: &config.Config{Fence: config.Fence{Watchdog: filepath.Join(t.TempDir(), "absent")}}}
	a.members.current.Store(new(gossip.Roster))
	if err := a.openManaged(t.Context()); err == nil || !strings.Contains(err.Error(), "watchdog.conf") {
		t.Errorf("the error is %v", err)
	}
}

package agent

import (
	"syscall"
	"testing"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/mesh"
)

// One node's trust holds up a takeover, and forcing too, so it must not outlive the watch that it came from.
func TestNodeWhoseCopyHasFailedVouchesForNoActive(t *testing.T) {
	a := &agent{mesh: mesh.New(mesh.Config{}, gossip.Report{})}
	a.update(func(s *state) { s.report.Trust = gossip.Trusts })
	a.copyFailed(syscall.EIO)
	if trust := a.current().report.Trust; trust != gossip.Unsure {
		t.Errorf("it %s the active", trust)
	}
}

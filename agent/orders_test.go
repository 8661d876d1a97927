package agent

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/mesh"
)

// As when agentctl unstandby follows systemctl start at once.
func TestAnOrderWaitsForAQuorumBeforeItIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := &agent{cfg: &config.Config{Node: "n1"}, mesh: mesh.New(mesh.Config{Self: "n1"}, gossip.Report{})}
		a.cfg.Timeouts.Heartbeat, a.cfg.Timeouts.Handover = 100*time.Millisecond, 5*time.Second
		a.mesh.Follow(&gossip.Roster{Seats: []gossip.Seat{{Name: "n1"}, {Name: "n2"}, {Name: "n3"}}})
		began := time.Now()
		err := a.giveOrder(t.Context(), gossip.Maintenance, gossip.Order{})
		if waited := time.Since(began); waited != a.cfg.Timeouts.Handover || !strings.Contains(fmt.Sprint(err), "in touch with 1 of 3 nodes") {
			t.Errorf("after %v: %v", waited, err)
		}
	})
}

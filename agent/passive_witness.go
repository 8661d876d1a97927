package agent

import (
	"context"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// witness is the role of a node that holds no copy. Its etcd member votes, and it
// tells the others whether it still hears the active.
func (a *agent) witness(ctx context.Context) {
	e := elector{agent: a}
	a.roleLoop(ctx, func(view gossip.View) bool {
		record, decision := view.Self.Record, e.decide(view)
		switch {
		case decision.Trust == gossip.Trusts:
			decision.Reason = "holds no messages, and votes for " + record.Primary.Node
		case decision.Vacant:
			decision.Reason = "waiting for one of " + record.InSync.String() + " to take over"
		}
		a.update(func(s *state) {
			if s.report.Record.Epoch == record.Epoch {
				s.report.Role, s.report.Trust, s.report.Reason = control.RoleWitness, decision.Trust, decision.Reason
			}
		})
		return false
	})
}

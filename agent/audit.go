package agent

import (
	"context"

	"github.com/warrenmq/warren/agent/control"
)

func (r *reception) Announce(_ context.Context, entry control.AuditEntry) func(control.Outcome) {
	return func(outcome control.Outcome) {
		r.Log.Debug("an operator has acted", "user", entry.User, "source", entry.Source, "action", entry.Action, "outcome", outcome)
	}
}

func (r *reception) Refused(entry control.AuditEntry) {
	r.Log.Debug("refused a request", "source", entry.Source, "action", entry.Action)
}

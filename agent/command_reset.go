package agent

import (
	"context"
	"net/http"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gate"
)

// This file is agentctl reset.

func (a *agent) routeReset(t gate.Table) {
	t.Read(control.ResetRoute, gate.LocalOnly, func(w http.ResponseWriter, _ *http.Request) {
		plan, err := a.planReset()
		answer(w, plan, err)
	})
	t.Add("POST "+control.ResetRoute, gate.LocalOnly, gate.SmallBody, gate.Audited("reset", "node"), func(w http.ResponseWriter, r *http.Request) {
		var done control.Reset
		plan, err := decodeCommand[control.ResetPlan](r)
		if err == nil {
			done, err = a.reset(r.Context(), plan)
		}
		answer(w, done, err)
	})
}

func (a *agent) planReset() (control.ResetPlan, error) {
	plan, err := election.Reset(a.view())
	if err == nil {
		err = a.checkNoSpool()
	}
	return plan, err
}

// reset returns once the node is blank.
func (a *agent) reset(ctx context.Context, approved control.ResetPlan) (control.Reset, error) {
	ctx, cancel := context.WithTimeout(ctx, forceTimeout)
	defer cancel()
	if plan, err := a.planReset(); err != nil {
		return control.Reset{}, err
	} else if plan != approved {
		return control.Reset{}, errPlanChanged
	}
	var aside string
	next := &transition{reason: "setting this node's volume aside, at an operator's command", done: make(chan error, 1), apply: func() (err error) {
		aside, err = a.becomeBlank(approved.Generation > 0)
		return err
	}}
	if err := submit(ctx, a.transitions, next, next.done); err != nil {
		return control.Reset{}, err
	}
	return control.Reset{Node: a.cfg.Node, SetAside: aside}, nil
}

package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type resetCommand struct{}

func (resetCommand) Run(ctx context.Context, s session) error {
	var plan control.ResetPlan
	if err := s.callPath(ctx, http.MethodGet, control.ResetRoute, nil, &plan); err != nil {
		return err
	}
	risk, next := fmt.Sprintf("takes the messages on %s out of service, keeping them in a directory of their own", plan.Node), "ready for agentctl join_cluster"
	if plan.Generation > 0 {
		risk, next = fmt.Sprintf("%s, and has it copy generation %d, which was revived on %s", risk, plan.Generation, plan.RevivedOn), "joins by itself, or by agentctl join_cluster if it was forgotten"
	}
	if err := s.approve(ctx, risk); err != nil {
		return err
	}
	var done control.Reset
	if err := s.callPath(ctx, http.MethodPost, control.ResetRoute, plan, &done); err != nil {
		return err
	}
	text := fmt.Sprintf("%s is blank, and %s.", done.Node, next)
	if done.SetAside != "" {
		text += fmt.Sprintf(" Its earlier messages are in %s, for agentctl export.", done.SetAside)
	}
	return s.result(done, render.Escape(text)+"\n")
}

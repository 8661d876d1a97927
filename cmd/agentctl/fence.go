package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type fenceCommand struct {
	Node    string `arg:"" optional:"" help:"The node to turn off or, with --test, the one whose devices to show."`
	Test    bool   `xor:"mode" help:"Have every node check its fence devices. Nothing is switched."`
	Confirm bool   `xor:"mode" help:"Use no device: you have turned the node off yourself."`
}

func (c fenceCommand) Run(ctx context.Context, s session) error {
	s.timeout += s.settings.FenceTime
	if c.Test {
		return c.test(ctx, s)
	}
	if c.Node == "" {
		return usageError{errors.New("name the node to fence, or add --test")}
	}
	var plan control.FencePlan
	query := url.Values{"node": {c.Node}, "confirm": {strconv.FormatBool(c.Confirm)}}
	if err := s.get(ctx, at(control.FenceRoute).with(query), &plan); err != nil {
		return err
	}
	if err := s.approve(ctx, describeFence(plan)); err != nil {
		return err
	}
	var done control.Fenced
	if err := s.callPath(ctx, http.MethodPost, control.FenceRoute, plan, &done); err != nil {
		return err
	}
	return s.result(done, render.Fenced(done))
}

func describeFence(plan control.FencePlan) string {
	if plan.Confirm {
		risk := fmt.Sprintf("takes your word that %s is off: if it is not, the managed resources may run twice and damage their data", plan.Node)
		if plan.HostIsUp {
			risk += ", and its host answers on the network now"
		}
		return risk
	}
	risk := "cuts the power of " + plan.Node
	if plan.Active {
		risk += ", the active,"
	}
	if plan.Reboot {
		return risk + " and turns it on again"
	}
	return risk + " and leaves it off"
}

func (c fenceCommand) test(ctx context.Context, s session) error {
	var checks []control.FenceCheck
	if err := s.callPath(ctx, http.MethodPost, control.FenceTestRoute, nil, &checks); err != nil {
		return err
	}
	checks = slices.DeleteFunc(checks, func(check control.FenceCheck) bool { return c.Node != "" && check.Node != c.Node })
	if len(checks) == 0 {
		return errors.New("there is no fence device or watchdog to test; add one under [fence], and restart the node")
	}
	if err := s.result(checks, render.FenceChecks(checks)); err != nil {
		return err
	}
	if slices.ContainsFunc(checks, func(check control.FenceCheck) bool { return check.Trouble != "" }) {
		return errors.New("not every check passed")
	}
	return nil
}

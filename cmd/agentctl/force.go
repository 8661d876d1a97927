package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

func (s session) force(ctx context.Context, node string) error {
	var plan control.ForcePlan
	if err := s.callPath(ctx, http.MethodGet, control.ForceRoute+"?node="+url.QueryEscape(node), nil, &plan); err != nil {
		return err
	}
	for _, line := range describeForce(plan) {
		fmt.Fprintln(s.stderr, render.Escape(line))
	}
	risk := "may lose confirmed messages"
	if len(plan.MustBeOff) > 0 {
		risk += ", and needs " + english.WordSeries(plan.MustBeOff, "and") + " to be off"
	}
	if err := s.approve(ctx, risk); err != nil {
		return err
	}
	var done control.Failover
	if err := s.callPath(ctx, http.MethodPost, control.ForceRoute, plan, &done); err != nil {
		return err
	}
	return s.result(done, render.Escape(fmt.Sprintf("Forced %s to take over at epoch %d.", done.To, done.Epoch))+"\n")
}

func describeForce(plan control.ForcePlan) []string {
	replicated := len(plan.Logs) > 0 // nodes on a shared disk have none
	lines := []string{fmt.Sprintf("This makes %s active whatever the in-sync set says. What other nodes hold beyond its log is set aside when they return.", plan.Node)}
	if plan.Revive {
		lines[0] = fmt.Sprintf("This revives the cluster on %s alone, as a new generation.", plan.Node)
		if replicated {
			lines[0] += " Every other node that holds data is refused until you run agentctl reset on it."
		}
	}
	var logs []string
	for _, log := range plan.Logs {
		logs = append(logs, fmt.Sprintf("%s ends at block %d of epoch %d", log.Node, log.Block, log.Epoch))
	}
	best := fmt.Sprintf("Of the nodes in touch, %s has the best log", plan.BestLog)
	if plan.BestLog != plan.Node {
		best += ", and forcing it would lose less"
	}
	if lines = append(lines, plan.Loss); replicated {
		lines = append(lines, best+": "+strings.Join(logs, "; ")+".", "min_copies falls to 1 until other nodes have caught up.")
	}
	if len(plan.MustBeOff) > 0 {
		lines = append(lines, fmt.Sprintf("%s cannot tell whether %s may still be serving. Power off or stop what is silent before you go on.",
			plan.Node, english.WordSeries(plan.MustBeOff, "or")))
	}
	return lines
}

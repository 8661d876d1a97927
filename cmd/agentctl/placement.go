package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type placementCommands struct {
	Standby     standbyCommand     `cmd:"" help:"Keep the service off a node. It keeps its copy and its vote, and hands over if it is active."`
	Unstandby   unstandbyCommand   `cmd:"" help:"Let a node serve again."`
	SafeToStop  safeToStopCommand  `cmd:"" name:"safe_to_stop" help:"Say whether the others would carry on if a node stopped now, and fail if not."`
	Maintenance maintenanceCommand `cmd:"" help:"on: the active serves on, and nothing is moved, restarted or fenced unasked. off: back to normal."`
	Cleanup     cleanupCommand     `cmd:"" help:"Clear the fail count of a node, or of all."`
	History     historyCommand     `cmd:"" help:"List the takeovers: when, from, to, how long and why."`
	Audit       auditCommand       `cmd:"" help:"List who changed what, from where and when, and the logins that were refused."`
}

type standbyCommand struct {
	Node string `arg:"" optional:"" help:"The node (default: this one)."`
}

func (c standbyCommand) Run(ctx context.Context, s session) error {
	return s.setStandby(ctx, c.Node, true, " is on standby.")
}

type unstandbyCommand standbyCommand

func (c unstandbyCommand) Run(ctx context.Context, s session) error {
	return s.setStandby(ctx, c.Node, false, " may serve again.")
}

func (s session) setStandby(ctx context.Context, node string, on bool, outcome string) (err error) {
	if node == "" {
		if node, err = s.nodeName(ctx); err != nil {
			return err
		}
	}
	return s.order(ctx, control.StandbyRoute, control.Switch{Node: node, On: on}, node+outcome)
}

type maintenanceCommand struct {
	State string `arg:"" enum:"on,off" help:"on or off."`
}

func (c maintenanceCommand) Run(ctx context.Context, s session) error {
	return s.order(ctx, control.MaintenanceRoute, control.Switch{On: c.State == "on"}, "Maintenance is "+c.State+".")
}

func (s session) order(ctx context.Context, route string, request control.Switch, text string) error {
	var done control.Ordered
	send := func(ctx context.Context) error { return s.callPath(ctx, http.MethodPut, route, request, &done) }
	seen, err := s.handOver(ctx, send)
	if seen != nil {
		err = send(ctx) // an order may be repeated, and the next active answers it
	}
	if err != nil {
		return err
	}
	if done.Active != "" {
		text += " " + done.Active + " is active."
	}
	return s.result(done, render.Escape(strings.TrimSpace(text+" "+done.Note))+"\n")
}

type cleanupCommand struct {
	Node string `arg:"" optional:"" help:"The node (default: all)."`
}

func (c cleanupCommand) Run(ctx context.Context, s session) error {
	var done control.Cleanup
	if err := s.callPath(ctx, http.MethodPost, control.CleanupRoute, control.CleanupRequest{Node: c.Node}, &done); err != nil {
		return err
	}
	text := fmt.Sprintf("Cleared the fail count of %s.", strings.Join(done.Nodes, ", "))
	if len(done.Missed) > 0 {
		text += fmt.Sprintf(" No answer came from %s.", strings.Join(done.Missed, ", "))
	}
	return s.result(done, render.Escape(text)+"\n")
}

package main

import (
	"context"
	"fmt"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type rebalanceCommand struct {
	DryRun bool `help:"Only list the moves."`
	waitChoice
}

type rebalanced struct {
	Moves []admin.Move `json:"moves"`
	// Masters counts the queues that each node serves when the command ends.
	Masters map[string]int `json:"masters"`
}

func (c rebalanceCommand) Run(ctx context.Context, s session) error {
	var vhost string
	if s.vhostGiven {
		vhost = s.vhost
	}
	report, err := s.mode(ctx)
	if err != nil {
		return err
	} else if report.Mode != admin.ActiveActive {
		return fmt.Errorf("the active serves every queue while the cluster is %s; see agentctl mode --help", report.Mode)
	}
	var moves []admin.Move
	err = s.request(ctx, !c.DryRun, func(ctx context.Context, client *control.Client) error {
		moves, err = client.Mirroring().Rebalance(ctx, vhost, c.DryRun)
		return err
	})
	if err != nil {
		return err
	}
	text := render.Moves(moves)
	if len(moves) > 0 && !c.DryRun && !c.NoWait {
		if report, err = s.awaitMode(ctx, admin.ActiveActive, c.waitChoice); err != nil {
			return err
		}
		text += "\nmasters: " + render.Masters(report.Masters) + "\n"
	}
	return s.result(rebalanced{moves, report.Masters}, text)
}

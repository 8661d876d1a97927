package main

import (
	"context"

	"github.com/warrenmq/warren/cmd/internal/render"
)

type statusCommand struct {
	Watch bool `short:"w" help:"Keep showing it until Ctrl-C. In a pipe, print it at each change."`
}

func (c statusCommand) Run(ctx context.Context, d daemon, out output) error {
	if c.Watch {
		return watch(ctx, d, out)
	}
	status, err := d.status(ctx)
	if err != nil {
		return err
	}
	return out.result(status, render.Status(status))
}

type clusterStatusCommand struct{}

func (clusterStatusCommand) Run(ctx context.Context, s session) error {
	status, err := s.status(ctx)
	if err != nil {
		return err
	}
	s.progress("Cluster status of node %s ...", status.Node)
	cluster := render.ClusterOf(status)
	return s.result(cluster, cluster.Text())
}

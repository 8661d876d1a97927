package main

import (
	"context"

	"github.com/warrenmq/warren/cmd/internal/render"
)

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

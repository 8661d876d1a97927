package api

import (
	"context"

	"github.com/warrenmq/warren/broker/admin"
)

type shownVhost struct {
	admin.Vhost
	admin.QueueTotals
	MessageStats admin.MessageStats `json:"message_stats,omitzero"`
	// ClusterState has the nodes that serve clients.
	ClusterState map[string]string `json:"cluster_state"`
}

func vhostsWithTotals(b admin.Broker, ctx context.Context, _ string) ([]shownVhost, error) { //nolint:revive // shaped like a method of admin.Broker
	overview, err := b.Overview(ctx)
	if err != nil {
		return nil, err
	}
	all, err := b.Vhosts(ctx)
	running := map[string]string{}
	for _, node := range overview.Nodes {
		running[node] = "running"
	}
	shown := make([]shownVhost, len(all))
	for i, v := range all {
		shown[i] = shownVhost{v, overview.Vhosts[v.Name].QueueTotals, overview.Vhosts[v.Name].MessageStats, running}
	}
	return shown, err
}

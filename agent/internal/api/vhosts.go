package api

import (
	"context"
	"slices"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

func addVhostRoutes(t routes) {
	t.read("/api/vhosts", gate.Management, func(r request) (any, error) {
		all, err := vhostsWithTotals(r.broker, r.ctx, "")
		return slices.DeleteFunc(all, func(v shownVhost) bool { return !r.caller.Is(gate.Monitoring) && !r.caller.Sees(v.Name) }), err
	})
	t.read("/api/vhosts/{name}", gate.Administrator, one("vhost", vhostsWithTotals, func(v shownVhost) string { return v.Name }))
	t.change("PUT /api/vhosts/{name}", gate.Administrator, gate.Audited("set vhost", "tags", "default_queue_type"), creating(one("vhost", vhosts, func(v admin.Vhost) string { return v.Name }), putVhost))
	t.change("DELETE /api/vhosts/{name}", gate.Administrator, gate.Audited("delete vhost"), func(r request) (any, error) {
		return nil, r.broker.DeleteVhost(r.ctx, r.name("name"))
	})
}

func vhosts(b admin.Broker, ctx context.Context, _ string) ([]admin.Vhost, error) { //nolint:revive // shaped like a method of admin.Broker
	return b.Vhosts(ctx)
}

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

// putVhost keeps what the body leaves out.
func putVhost(r request) (any, error) {
	known, err := r.broker.Vhosts(r.ctx)
	if err != nil {
		return nil, err
	}
	var body struct {
		admin.Vhost
		Tags tags `json:"tags"`
	}
	if i := slices.IndexFunc(known, func(v admin.Vhost) bool { return v.Name == r.name("name") }); i >= 0 {
		body.Vhost, body.Tags = known[i], slices.Clone(known[i].Tags)
	}
	if err := Decode(r.Request, &body); err != nil {
		return nil, err
	}
	body.Name, body.Vhost.Tags = r.name("name"), body.Tags
	return nil, r.broker.PutVhost(r.ctx, body.Vhost)
}

package api

import (
	"context"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

func addLinkRoutes(t routes) {
	shovels := func(r request) (any, error) {
		status, err := r.links.Status(r.ctx, r.vhost())
		return visible(r, status.Shovels), err
	}
	federation := func(r request) (any, error) {
		status, err := r.links.Status(r.ctx, r.vhost())
		return visible(r, status.Federation), err
	}
	for _, within := range []string{"", "/{vhost}"} {
		t.read("/api/shovels"+within, gate.Management, shovels)
		t.read("/api/federation-links"+within, gate.Management, federation)
	}

	const shovel = "/api/shovels/vhost/{vhost}/{name}"
	t.read(shovel, gate.Management, getShovel)
	t.change("DELETE "+shovel, gate.Policymaker, gate.Audited("delete shovel"), func(r request) (any, error) {
		return nil, r.broker.ClearParameter(r.ctx, r.vhost(), admin.ShovelComponent, r.name("name"))
	})
	t.change("DELETE "+shovel+"/restart", gate.Policymaker, gate.Audited("restart shovel"), func(r request) (any, error) {
		found, err := getShovel(r)
		if err != nil {
			return nil, err
		}
		return nil, r.links.Restart(r.ctx, r.vhost(), found.(admin.Shovel).ID)
	})
	// The node is in RabbitMQ's path. Here it is always the active.
	t.change("DELETE /api/federation-links/vhost/{vhost}/{id}/{node}/restart", gate.Policymaker, gate.Audited("restart federation link"), func(r request) (any, error) {
		return nil, r.links.Restart(r.ctx, r.vhost(), r.name("id"))
	})
}

func getShovel(r request) (any, error) {
	fetch := func(_ admin.Broker, ctx context.Context, vhost string) ([]admin.Shovel, error) {
		status, err := r.links.Status(ctx, vhost)
		return status.Shovels, err
	}
	return one("shovel", fetch, func(s admin.Shovel) string { return s.Name })(r)
}

// creator is whose permissions a link that the caller sets is to have. An administrator may name another user.
func (r request) creator(named string) string {
	switch {
	case named != "" && r.caller.Is(gate.Administrator):
		return named
	case r.caller.Actor() == admin.Unrestricted:
		return ""
	}
	return r.caller.User
}

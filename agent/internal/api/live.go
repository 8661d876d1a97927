package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/listing"
	"github.com/warrenmq/warren/broker/admin"
)

func addLiveRoutes(t routes) {
	for what, serve := range map[string]route{
		"queues":    list(admin.Broker.Queues),
		"exchanges": list(admin.Broker.Exchanges),
		"bindings":  list(admin.Broker.Bindings),
		"consumers": list(admin.Broker.Consumers),
	} {
		t.read("/api/"+what, gate.Management, serve)
		t.read("/api/"+what+"/{vhost}", gate.Management, serve)
	}
	for what, serve := range map[string]route{
		"connections": owned(admin.Broker.Connections),
		"channels":    owned(admin.Broker.Channels),
	} {
		t.read("/api/"+what, gate.Management, serve)
		t.read("/api/vhosts/{name}/"+what, gate.Management, serve)
	}

	t.read("/api/queues/{vhost}/{name}", gate.Management, getQueue)
	t.change("DELETE /api/queues/{vhost}/{name}", gate.Management, gate.Audited("delete queue", "if-empty", "if-unused"), func(r request) (any, error) {
		if err := cmp.Or(r.checkFlag("if-empty"), r.checkFlag("if-unused")); err != nil {
			return nil, err
		}
		only := admin.DeleteConditions{IfEmpty: r.flag("if-empty"), IfUnused: r.flag("if-unused")}
		return r.counted(r.client().DeleteQueue(r.ctx, r.vhost(), r.name("name"), only))
	})
	t.change("DELETE /api/queues/{vhost}/{name}/contents", gate.Management, gate.Audited("purge queue"), func(r request) (any, error) {
		return r.counted(r.client().PurgeQueue(r.ctx, r.vhost(), r.name("name")))
	})
	t.change("DELETE /api/connections/{name}", gate.Management, gate.Audited("close connection"), closeConnection)
}

// owned serves the connections or channels of the virtual host {name}, or of all. Without
// the monitoring tag a user sees only their own, and with it needs no permissions.
func owned[T any](fetch func(admin.Broker, context.Context, string) ([]T, error)) route {
	return func(r request) (any, error) {
		if r.caller.Is(gate.Monitoring) {
			return fetch(r.broker, r.ctx, r.name("name"))
		}
		if vhost := r.name("name"); vhost != "" && !r.caller.Sees(vhost) {
			return nil, r.caller.Deny("User not authorised to access virtual host %q", vhost)
		}
		rows, err := fetch(r.broker, r.ctx, r.name("name"))
		return slices.DeleteFunc(rows, func(row T) bool { return listing.Text(row, "user") != r.caller.User }), err
	}
}

func closeConnection(r request) (any, error) {
	name := r.name("name")
	if !r.caller.Is(gate.Administrator) {
		all, err := r.broker.Connections(r.ctx, "")
		if err != nil {
			return nil, err
		}
		own := slices.IndexFunc(all, func(c admin.Connection) bool { return c.User == r.caller.User && (c.Name == name || c.PID == name) })
		if own < 0 {
			return nil, r.caller.Deny("%q has no connection %q, and only an administrator may close those of others", r.caller.User, name)
		}
		name = all[own].PID
	}
	return nil, r.broker.CloseConnection(r.ctx, name, r.closingReason())
}

// counted answers with no body, as RabbitMQ does, unless Warren's own count=true asks for one.
func (r request) counted(messages int, err error) (any, error) {
	if !r.flag("count") {
		return nil, err
	}
	return map[string]int{"messages": messages}, err
}

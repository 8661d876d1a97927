package api

import (
	"net/url"
	"slices"
	"strings"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

// destinationType is "queue" or "exchange".
type destinationType string

func addBindingRoutes(t routes) {
	t.read("/api/bindings", gate.Management, list(admin.Broker.Bindings))
	t.read("/api/bindings/{vhost}", gate.Management, list(admin.Broker.Bindings))
	t.read("/api/queues/{vhost}/{name}/bindings", gate.Management, func(r request) (any, error) { return r.bindingsTo("queue", r.name("name")) })
	t.read("/api/exchanges/{vhost}/{name}/bindings/destination", gate.Management, func(r request) (any, error) { return r.bindingsTo("exchange", r.exchange("name")) })
	t.read("/api/exchanges/{vhost}/{name}/bindings/source", gate.Management, func(r request) (any, error) {
		source := r.exchange("name")
		return r.bindings(func(b admin.Binding) bool { return b.Source == source })
	})
	for letter, to := range map[string]destinationType{"q": "queue", "e": "exchange"} {
		path := "/api/bindings/{vhost}/e/{source}/" + letter + "/{destination}"
		t.read(path, gate.Management, func(r request) (any, error) { return to.between(r) })
		t.change("POST "+path, gate.Management, gate.Audited("bind "+string(to), "routing_key", "arguments"), to.bind)
		t.read(path+"/{key}", gate.Management, to.find)
		t.change("DELETE "+path+"/{key}", gate.Management, gate.Audited("unbind "+string(to)), func(r request) (any, error) {
			return nil, r.client().Unbind(r.ctx, to.named(r))
		})
	}
}

func (r request) bindings(keep func(admin.Binding) bool) ([]admin.Binding, error) {
	all, err := r.broker.Bindings(r.ctx, r.vhost())
	return slices.DeleteFunc(all, func(b admin.Binding) bool { return !keep(b) }), err
}

func (r request) bindingsTo(kind, name string) ([]admin.Binding, error) {
	return r.bindings(func(b admin.Binding) bool { return b.DestinationType == kind && b.Destination == name })
}

// named returns as much of a binding as the path gives.
func (to destinationType) named(r request) admin.Binding {
	b := admin.Binding{Vhost: r.vhost(), Source: r.exchange("source"), Destination: r.name("destination"), DestinationType: string(to), PropertiesKey: r.name("key")}
	if to == "exchange" {
		b.Destination = r.exchange("destination")
	}
	return b
}

func (to destinationType) between(r request) ([]admin.Binding, error) {
	ends := to.named(r)
	return r.bindings(func(b admin.Binding) bool {
		return b.Source == ends.Source && b.Destination == ends.Destination && b.DestinationType == ends.DestinationType
	})
}

func (to destinationType) find(r request) (any, error) {
	rows, err := to.between(r)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(rows, func(b admin.Binding) bool { return admin.SamePropertiesKey(b.PropertiesKey, r.name("key")) }); i >= 0 {
		return rows[i], nil
	}
	return nil, admin.ErrNotFound.Errorf("no binding '%s' from exchange '%s' to %s '%s'", r.name("key"), r.name("source"), to, r.name("destination"))
}

func (to destinationType) bind(r request) (any, error) {
	var body struct {
		RoutingKey string `json:"routing_key"`
		Arguments  table  `json:"arguments"`
	}
	if err := Decode(r.Request, &body); err != nil {
		return nil, err
	}
	b := to.named(r)
	b.RoutingKey, b.Arguments = body.RoutingKey, body.Arguments
	key, err := r.client().Bind(r.ctx, b)
	return created{escape(b.Destination) + "/" + escape(key)}, err
}

// escape gives a segment that reads the same as a path and as a query, since clients decode a Location either way.
func escape(name string) string {
	return strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
}

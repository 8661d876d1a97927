package api

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

// defaultExchange is how a path names the exchange that has no name.
const defaultExchange = "amq.default"

func addExchangeRoutes(t routes) {
	t.read("/api/exchanges", gate.Management, list(admin.Broker.Exchanges))
	t.read("/api/exchanges/{vhost}", gate.Management, list(admin.Broker.Exchanges))
	t.read("/api/exchanges/{vhost}/{name}", gate.Management, getExchange)
	t.change("PUT /api/exchanges/{vhost}/{name}", gate.Management, gate.Audited("declare exchange", "type", "durable", "auto_delete", "internal", "arguments"), putExchange)
	t.change("DELETE /api/exchanges/{vhost}/{name}", gate.Management, gate.Audited("delete exchange", "if-unused"), func(r request) (any, error) {
		if err := r.checkFlag("if-unused"); err != nil {
			return nil, err
		}
		return nil, r.client().DeleteExchange(r.ctx, r.vhost(), r.exchange("name"), r.flag("if-unused"))
	})
}

func (r request) exchange(wildcard string) string {
	if name := r.name(wildcard); name != defaultExchange {
		return name
	}
	return ""
}

func getExchange(r request) (any, error) {
	all, err := r.broker.Exchanges(r.ctx, r.vhost())
	if err != nil {
		return nil, err
	}
	name := r.exchange("name")
	if i := slices.IndexFunc(all, func(x admin.Exchange) bool { return x.Name == name }); i >= 0 {
		return all[i], nil
	}
	return nil, admin.ErrNotFound.Errorf("no exchange '%s' in vhost '%s'", name, r.vhost())
}

// declaration is the body for an exchange or a queue.
type declaration struct {
	Type       string  `json:"type"`
	Durable    boolean `json:"durable"`
	AutoDelete boolean `json:"auto_delete"`
	Internal   boolean `json:"internal"`
	Exclusive  boolean `json:"exclusive"`
	Arguments  table   `json:"arguments"`
	Node       string  `json:"node"`
}

func putExchange(r request) (any, error) {
	var body declaration
	if err := Decode(r.Request, &body); err != nil {
		return nil, err
	}
	return createdIf(r.client().DeclareExchange(r.ctx, admin.Exchange{
		Vhost: r.vhost(), Name: r.exchange("name"), Type: cmp.Or(body.Type, "direct"),
		Durable: bool(body.Durable), AutoDelete: bool(body.AutoDelete), Internal: bool(body.Internal), Arguments: body.Arguments,
	}))
}

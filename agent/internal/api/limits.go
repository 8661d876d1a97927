package api

import (
	"context"
	"slices"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

func addLimitRoutes(t routes) {
	t.read("/api/vhost-limits", gate.Management, list(admin.Broker.VhostLimits))
	t.read("/api/vhost-limits/{vhost}", gate.Management, list(admin.Broker.VhostLimits))
	t.read("/api/user-limits", gate.Management, userLimits)
	t.read("/api/user-limits/{user}", gate.Management, userLimits)
	for holder, kind := range map[string]struct {
		set   func(admin.Broker, context.Context, string, admin.Limits) error
		clear func(admin.Broker, context.Context, string, ...string) error
	}{
		"vhost": {admin.Broker.SetVhostLimits, admin.Broker.ClearVhostLimits},
		"user":  {admin.Broker.SetUserLimits, admin.Broker.ClearUserLimits},
	} {
		path := "/api/" + holder + "-limits/{" + holder + "}"
		t.change("PUT "+path+"/{name}", gate.Administrator, gate.Audited("set "+holder+" limit", "value"), func(r request) (any, error) {
			var body struct {
				Value *integer `json:"value"`
			}
			if err := Decode(r.Request, &body); err != nil {
				return nil, err
			} else if body.Value == nil {
				return nil, admin.ErrInvalid.Errorf("the body must hold a value; -1 is no limit")
			}
			return nil, kind.set(r.broker, r.ctx, r.name(holder), admin.Limits{r.name("name"): int(*body.Value)})
		})
		t.change("DELETE "+path+"/{name}", gate.Administrator, gate.Audited("clear "+holder+" limit"), func(r request) (any, error) {
			return nil, kind.clear(r.broker, r.ctx, r.name(holder), r.name("name"))
		})

		// Warren's own, for several limits in one step.
		t.change("PUT "+path, gate.Administrator, gate.Audited("set "+holder+" limits", admin.MaxConnections, admin.MaxQueues, admin.MaxChannels), func(r request) (any, error) {
			var limits admin.Limits
			if err := Decode(r.Request, &limits); err != nil {
				return nil, err
			}
			return nil, kind.set(r.broker, r.ctx, r.name(holder), limits)
		})
		t.change("DELETE "+path, gate.Administrator, gate.Audited("clear "+holder+" limits"), func(r request) (any, error) {
			return nil, kind.clear(r.broker, r.ctx, r.name(holder))
		})
	}
}

// userLimits shows another user's only to an administrator.
func userLimits(r request) (any, error) {
	hidden := func(user string) bool { return user != r.caller.User && !r.caller.Is(gate.Administrator) }
	if user := r.name("user"); user != "" && hidden(user) {
		return nil, r.caller.Deny("only an administrator may see another user's limits")
	}
	rows, err := r.broker.UserLimits(r.ctx, r.name("user"))
	return slices.DeleteFunc(rows, func(row admin.UserLimits) bool { return hidden(row.User) }), err
}

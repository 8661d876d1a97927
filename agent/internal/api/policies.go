package api

import (
	"context"

	"github.com/warrenmq/warren/broker/admin"
)

func addPolicyRoutes(handle func(string, route)) {
	for path, kind := range map[string]struct {
		list  func(admin.Broker, context.Context, string) ([]admin.Policy, error)
		set   func(admin.Broker, context.Context, admin.Policy) error
		clear func(admin.Broker, context.Context, string, string) error
	}{
		"/api/policies":          {admin.Broker.Policies, admin.Broker.SetPolicy, admin.Broker.ClearPolicy},
		"/api/operator-policies": {admin.Broker.OperatorPolicies, admin.Broker.SetOperatorPolicy, admin.Broker.ClearOperatorPolicy},
	} {
		handle("GET "+path, list(kind.list))
		handle("GET "+path+"/{vhost}", list(kind.list))
		handle("GET "+path+"/{vhost}/{name}", one("policy", kind.list, func(p admin.Policy) string { return p.Name }))
		handle("PUT "+path+"/{vhost}/{name}", func(r request) (any, error) {
			var policy admin.Policy
			if err := Decode(r.Request, &policy); err != nil {
				return nil, err
			}
			policy.Vhost, policy.Name = r.vhost(), r.name("name")
			return nil, kind.set(r.broker, r.ctx, policy)
		})
		handle("DELETE "+path+"/{vhost}/{name}", func(r request) (any, error) {
			return nil, kind.clear(r.broker, r.ctx, r.vhost(), r.name("name"))
		})
	}
}

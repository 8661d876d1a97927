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
			policy, err := r.policy()
			if err != nil {
				return nil, err
			}
			return nil, kind.set(r.broker, r.ctx, policy)
		})
		handle("DELETE "+path+"/{vhost}/{name}", func(r request) (any, error) {
			return nil, kind.clear(r.broker, r.ctx, r.vhost(), r.name("name"))
		})
	}
}

// policy demands a pattern, since one that was forgotten would match every queue.
func (r request) policy() (admin.Policy, error) {
	var body struct {
		admin.Policy
		Given *string `json:"pattern"`
	}
	if err := Decode(r.Request, &body); err != nil {
		return admin.Policy{}, err
	}
	if body.Given == nil {
		return admin.Policy{}, admin.ErrInvalid.Errorf(`the body must hold a pattern; ".*" matches every name`)
	}
	body.Vhost, body.Name, body.Pattern = r.vhost(), r.name("name"), *body.Given
	return body.Policy, nil
}

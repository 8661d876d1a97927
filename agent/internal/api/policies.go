package api

import (
	"context"
	"strings"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

func addPolicyRoutes(t routes) {
	for path, kind := range map[string]struct {
		noun   string
		editor gate.Access
		list   func(admin.Broker, context.Context, string) ([]admin.Policy, error)
		set    func(admin.Broker, context.Context, admin.Policy) error
		clear  func(admin.Broker, context.Context, string, string) error
	}{
		"/api/policies":          {"policy", gate.Policymaker, admin.Broker.Policies, admin.Broker.SetPolicy, admin.Broker.ClearPolicy},
		"/api/operator-policies": {"operator policy", gate.Administrator, admin.Broker.OperatorPolicies, admin.Broker.SetOperatorPolicy, admin.Broker.ClearOperatorPolicy},
	} {
		t.read(path, gate.Management, list(kind.list))
		t.read(path+"/{vhost}", gate.Management, list(kind.list))
		get := one("policy", kind.list, func(p admin.Policy) string { return p.Name })
		t.read(path+"/{vhost}/{name}", kind.editor, get)
		t.change("PUT "+path+"/{vhost}/{name}", kind.editor, gate.Audited("set "+kind.noun, "pattern", "apply-to", "priority", "definition"), creating(get, func(r request) (any, error) {
			policy, err := r.policy()
			if err != nil {
				return nil, err
			}
			return nil, kind.set(r.broker, r.ctx, policy)
		}))
		t.change("DELETE "+path+"/{vhost}/{name}", kind.editor, gate.Audited("clear "+kind.noun), func(r request) (any, error) {
			return nil, kind.clear(r.broker, r.ctx, r.vhost(), r.name("name"))
		})

		preview := "POST /api/warren/" + strings.TrimPrefix(path, "/api/") + "/{vhost}/{name}/preview"
		t.change(preview, kind.editor, gate.Unaudited, func(r request) (any, error) { return r.preview(kind.editor == gate.Administrator) })
	}
}

// preview takes the body of the PUT, or with clear=true none.
func (r request) preview(ofOperator bool) (any, error) {
	change := admin.PolicyChange{Policy: admin.Policy{Vhost: r.vhost(), Name: r.name("name")}, Operator: ofOperator, Clear: r.flag("clear")}
	err := r.checkFlag("clear")
	if err == nil && !change.Clear {
		change.Policy, err = r.policy()
	}
	if err != nil {
		return nil, err
	}
	return r.broker.PreviewPolicy(r.ctx, change)
}

// policy demands a pattern, since one that was forgotten would match every queue.
func (r request) policy() (admin.Policy, error) {
	var body struct {
		admin.Policy
		Given *string `json:"pattern"`
		Rank  integer `json:"priority"`
	}
	if err := Decode(r.Request, &body); err != nil {
		return admin.Policy{}, err
	}
	if body.Given == nil {
		return admin.Policy{}, admin.ErrInvalid.Errorf(`the body must hold a pattern; ".*" matches every name`)
	}
	body.Vhost, body.Name, body.Pattern, body.Priority = r.vhost(), r.name("name"), *body.Given, int(body.Rank)
	return body.Policy, nil
}

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/warrenmq/warren/broker/admin"
)

type policyCommands struct {
	Set   setPolicyCommand    `cmd:"" name:"set_policy" help:"Give settings to the queues or exchanges whose names match."`
	Clear clearPolicyCommand  `cmd:"" name:"clear_policy" help:"Remove a policy."`
	List  listPoliciesCommand `cmd:"" name:"list_policies" help:"List a virtual host's policies."`

	SetOperator   setOperatorPolicyCommand    `cmd:"" name:"set_operator_policy" help:"Set limits that no policy or argument can loosen."`
	ClearOperator clearOperatorPolicyCommand  `cmd:"" name:"clear_operator_policy" help:"Remove an operator policy."`
	ListOperator  listOperatorPoliciesCommand `cmd:"" name:"list_operator_policies" help:"List a virtual host's operator policies."`
}

var policyListing = listing{
	item:     reflect.TypeFor[admin.Policy](),
	derived:  map[string]func(row) any{"definition": func(r row) any { return compactJSON(r["definition"]) }},
	defaults: []string{"vhost", "name", "pattern", "apply-to", "definition", "priority"},
}

type policyName struct {
	Name string `arg:"" help:"The policy's name."`
}

type policyArguments struct {
	policyName
	Pattern    string `arg:"" help:"A regular expression, found anywhere in a name unless it has ^ or $."`
	Definition string `arg:"" help:"A JSON object, such as '{\"max-length\": 1000}'."`
	Priority   int    `help:"Of the policies that match, only the highest applies."`
	ApplyTo    string `placeholder:"KIND" help:"all, exchanges, queues, classic_queues or quorum_queues."`
}

func (a policyArguments) set(ctx context.Context, s session, what, path string) error {
	policy := admin.Policy{Pattern: a.Pattern, ApplyTo: a.ApplyTo, Priority: a.Priority}
	if err := json.Unmarshal([]byte(a.Definition), &policy.Definition); err != nil {
		return usageError{fmt.Errorf(`the definition is not a JSON object (%w); write it as '{"max-length": 1000}', with the single quotes`, err)}
	}
	s.progress(`Setting %s "%s" for pattern "%s" to "%s" with priority "%d" for vhost "%s" ...`,
		what, a.Name, a.Pattern, compactJSON(policy.Definition), a.Priority, s.vhost)
	return s.put(ctx, at(path, s.vhost, a.Name), policy)
}

type setPolicyCommand struct{ policyArguments }

func (c setPolicyCommand) Run(ctx context.Context, s session) error {
	return c.set(ctx, s, "policy", "/api/policies/%s/%s")
}

type clearPolicyCommand struct{ policyName }

func (c clearPolicyCommand) Run(ctx context.Context, s session) error {
	s.progress(`Clearing policy "%s" on vhost "%s" ...`, c.Name, s.vhost)
	return s.delete(ctx, at("/api/policies/%s/%s", s.vhost, c.Name))
}

type listPoliciesCommand struct{}

func (listPoliciesCommand) Run(ctx context.Context, s session) error {
	s.progress(`Listing policies for vhost "%s" ...`, s.vhost)
	return s.list(ctx, at("/api/policies/%s", s.vhost), policyListing, nil)
}

type setOperatorPolicyCommand struct{ policyArguments }

func (c setOperatorPolicyCommand) Run(ctx context.Context, s session) error {
	return c.set(ctx, s, "operator policy override", "/api/operator-policies/%s/%s")
}

type clearOperatorPolicyCommand struct{ policyName }

func (c clearOperatorPolicyCommand) Run(ctx context.Context, s session) error {
	s.progress(`Clearing operator policy "%s" on vhost "%s" ...`, c.Name, s.vhost)
	return s.delete(ctx, at("/api/operator-policies/%s/%s", s.vhost, c.Name))
}

type listOperatorPoliciesCommand struct{}

func (listOperatorPoliciesCommand) Run(ctx context.Context, s session) error {
	s.progress(`Listing operator policy overrides for vhost "%s" ...`, s.vhost)
	return s.list(ctx, at("/api/operator-policies/%s", s.vhost), policyListing, nil)
}

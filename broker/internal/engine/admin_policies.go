package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/store"
)

func (o operator) Policies(ctx context.Context, vhost string) ([]admin.Policy, error) {
	return o.policies(ctx, vhost, false)
}

func (o operator) OperatorPolicies(ctx context.Context, vhost string) ([]admin.Policy, error) {
	return o.policies(ctx, vhost, true)
}

func (o operator) policies(ctx context.Context, vhost string, operators bool) ([]admin.Policy, error) {
	return list(ctx, o, vhost, func(in func(string) bool) (rows []admin.Policy) {
		for _, p := range o.catalog.Policies {
			if in(p.Vhost) && p.Operator == operators {
				rows = append(rows, admin.Policy{
					Vhost: p.Vhost, Name: p.Name, Pattern: p.Pattern, ApplyTo: p.ApplyTo,
					Priority: int(p.Priority), Definition: plainTable(decodeArguments(p.Definition)),
				})
			}
		}
		return rows
	}, func(a, b admin.Policy) int { return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name)) })
}

func (o operator) SetPolicy(ctx context.Context, p admin.Policy) error {
	p.ApplyTo = cmp.Or(p.ApplyTo, "all")
	return o.setPolicy(ctx, p, false)
}

func (o operator) SetOperatorPolicy(ctx context.Context, p admin.Policy) error {
	p.ApplyTo = cmp.Or(p.ApplyTo, "queues")
	return o.setPolicy(ctx, p, true)
}

func (o operator) setPolicy(ctx context.Context, p admin.Policy, operators bool) error {
	if err := checkName("policy name", p.Name); err != nil {
		return err
	}
	name := store.PolicyName{Vhost: p.Vhost, Name: p.Name, Operator: operators}
	definition, err := policy.Encode(p.Definition)
	var compiled *policy.Policy
	if err == nil {
		compiled, err = policy.Compile(store.Policy{PolicyName: name, Pattern: p.Pattern, ApplyTo: p.ApplyTo, Priority: int64(p.Priority), Definition: definition})
	}
	if err != nil {
		return admin.ErrInvalid.Errorf("policy '%s': %v", p.Name, err)
	}
	return o.confirm(ctx, o.replacePolicy(name, compiled))
}

func (o operator) ClearPolicy(ctx context.Context, vhost, name string) error {
	return o.confirm(ctx, o.replacePolicy(store.PolicyName{Vhost: vhost, Name: name}, nil))
}

func (o operator) ClearOperatorPolicy(ctx context.Context, vhost, name string) error {
	return o.confirm(ctx, o.replacePolicy(store.PolicyName{Vhost: vhost, Name: name, Operator: true}, nil))
}

// replacePolicy puts p, or nothing, under a name. It matches patterns with no
// lock held, and so must go back for what was declared in the meantime.
func (o operator) replacePolicy(name store.PolicyName, p *policy.Policy) error {
	o.amending.Lock()
	defer o.amending.Unlock()

	var v *vhost
	var names []string
	err := o.locked(func() (err error) {
		if v, err = o.findVhost(name.Vhost); err != nil {
			return err
		}
		if _, exists := o.catalog.Policies[name]; p == nil && !exists {
			return admin.ErrNotFound.Errorf("no %s", v.describe("policy", name.Name))
		}
		names = v.names()
		return nil
	})
	if err != nil {
		return err
	}

	next, entry := v.policies.Load().Without(name), store.AppendDeletePolicy(nil, name)
	if p != nil {
		if err := p.Try(names); err != nil {
			return admin.ErrInvalid.Errorf("policy '%s': %v", p.Name, err)
		}
		next, entry = next.With(p), store.AppendPolicy(nil, p.Policy)
	}
	found := o.matchLeniently(next, names)
	err = o.locked(func() error {
		if o.vhosts[v.name] != v {
			return admin.ErrNotFound.Errorf("vhost '%s' was deleted", v.name)
		}
		if err := o.amend(entry); err != nil {
			return err
		}
		v.policies.Store(next)
		o.applyPolicies(v, found)
		names = slices.DeleteFunc(v.names(), func(name string) bool { _, done := found[name]; return done })
		return nil
	})
	if err != nil {
		return err
	}

	found = o.matchLeniently(next, names)
	return o.locked(func() error { o.applyPolicies(v, found); return nil })
}

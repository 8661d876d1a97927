package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/validate"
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
				rows = append(rows, describePolicy(p))
			}
		}
		return rows
	}, func(a, b admin.Policy) int { return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name)) })
}

func describePolicy(p store.Policy) admin.Policy {
	return admin.Policy{
		Vhost: p.Vhost, Name: p.Name, Pattern: p.Pattern, ApplyTo: p.ApplyTo,
		Priority: int(p.Priority), Definition: plainArguments(p.Definition),
	}
}

func (o operator) SetPolicy(ctx context.Context, p admin.Policy) error {
	return o.setPolicy(ctx, p, false)
}

func (o operator) SetOperatorPolicy(ctx context.Context, p admin.Policy) error {
	return o.setPolicy(ctx, p, true)
}

func (o operator) setPolicy(ctx context.Context, p admin.Policy, operators bool) error {
	compiled, err := validate.Policy(p, operators)
	if err != nil {
		return err
	}
	return o.confirm(ctx, o.replacePolicy(ctx, compiled.PolicyName, compiled))
}

func (o operator) ClearPolicy(ctx context.Context, vhost, name string) error {
	return o.confirm(ctx, o.replacePolicy(ctx, store.PolicyName{Vhost: vhost, Name: name}, nil))
}

func (o operator) ClearOperatorPolicy(ctx context.Context, vhost, name string) error {
	return o.confirm(ctx, o.replacePolicy(ctx, store.PolicyName{Vhost: vhost, Name: name, Operator: true}, nil))
}

// policyDraft is a virtual host's policies as they would be, and what they match.
type policyDraft struct {
	vhost *vhost
	next  *policy.Set
	found matched
	entry []byte
}

// draftPolicy puts p, or nothing, under a name. It matches patterns with only the amending lock held.
func (o operator) draftPolicy(ctx context.Context, name store.PolicyName, p *policy.Policy) (d policyDraft, err error) {
	var names []string
	err = o.locked(func() (err error) {
		if d.vhost, err = o.findVhost(name.Vhost); err != nil {
			return err
		}
		if _, exists := o.catalog.Policies[name]; p == nil && !exists {
			return admin.ErrNotFound.Errorf("no %s", d.vhost.describe("policy", name.Name))
		}
		names = d.vhost.names()
		return nil
	})
	if err != nil {
		return d, err
	}
	d.next, d.entry = d.vhost.policies.Load().Without(name), store.AppendDeletePolicy(nil, name)
	if p != nil {
		d.next, d.entry = d.next.With(p), store.AppendPolicy(nil, p.Policy)
	}
	d.found = make(matched, len(names))
	for one := range slices.Chunk(names, 1) {
		if ctx.Err() != nil {
			return d, ctx.Err()
		}
		if p != nil {
			if err := p.Try(one); err != nil {
				return d, admin.ErrInvalid.Errorf("policy '%s': %v", p.Name, err)
			}
		}
		maps.Copy(d.found, o.matchLeniently(d.next, one))
	}
	return d, nil
}

// replacePolicy carries a draft out, and then goes back for what was declared in the meantime.
func (o operator) replacePolicy(ctx context.Context, name store.PolicyName, p *policy.Policy) error {
	if err := o.beginAmending(ctx); err != nil {
		return err
	}
	defer o.endAmending()
	d, err := o.draftPolicy(ctx, name, p)
	if err != nil {
		return err
	}
	v, next, found := d.vhost, d.next, d.found
	var names []string
	err = o.locked(func() error {
		if o.vhosts[v.name] != v {
			return admin.ErrNotFound.Errorf("vhost '%s' was deleted", v.name)
		}
		if err := o.amend(d.entry); err != nil {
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

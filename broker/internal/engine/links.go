package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/validate"
	"github.com/warrenmq/warren/broker/internal/wan"
)

// This file tells shovels and federation what they are to do.

// linkState counts the changes that may bear on which links there are.
type linkState struct {
	relinks  uint64
	relinked broadcast
	// finishes counts how often each shovel has deleted itself, until it has been seen to be gone.
	finishes map[store.ParameterName]uint64
}

func (l *linkState) relink() {
	l.relinks++
	l.relinked.notify()
}

// relinkFor is for a change to a queue or an exchange that has, or had, one of these policies.
func (l *linkState) relinkFor(policies ...policy.Applied) {
	if slices.ContainsFunc(policies, federates) {
		l.relink()
	}
}

// definesLinks reports whether a component's parameters are shovels or federation upstreams.
func definesLinks(component string) bool {
	return component == admin.ShovelComponent || component == admin.UpstreamComponent || component == admin.UpstreamSetComponent
}

func federates(p policy.Applied) bool {
	return p.Definition[admin.UpstreamComponent] != nil || p.Definition[admin.UpstreamSetComponent] != nil
}

// rebind follows each change to the bindings that lead from x.
func (x *exchange) rebind() {
	x.vhost.rebinds++
	x.revision = x.vhost.rebinds
	x.rebound.notify()
}

type linkSite struct{ operator }

// LinkSite is the engine as its links see it.
func (e *Engine) LinkSite() wan.Site { return linkSite{operator{e}} }

func (s linkSite) AwaitDefinitions(ctx context.Context, seen uint64) (d wan.Definitions, revision uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.awaitOn(ctx, &s.relinked, func() bool { return s.role == leader && s.phase == serving && s.relinks != seen }); err != nil {
		return d, 0, err
	}
	d.ClusterName = s.clusterName()
	maps.DeleteFunc(s.finishes, func(name store.ParameterName, _ uint64) bool { return s.catalog.Parameters[name] == "" })
	creators := map[string]wan.Creator{}
	for name, value := range s.catalog.Parameters {
		if !definesLinks(name.Component) {
			continue
		}
		user := s.catalog.Creators[name]
		if _, known := creators[user]; !known {
			creators[user] = s.describeCreator(user)
		}
		d.Parameters = append(d.Parameters, wan.Parameter{Vhost: name.Vhost, Component: name.Component, Name: name.Name, Value: value, Creator: creators[user], Finishes: s.finishes[name]})
	}
	for _, v := range s.vhosts {
		if v.policies.Load().Sets(admin.UpstreamComponent, admin.UpstreamSetComponent) {
			d.Federated = v.appendFederated(d.Federated)
		}
	}
	return d, s.relinks, nil
}

func (e *Engine) describeCreator(user string) wan.Creator {
	creator := wan.Creator{Name: user, Administrator: e.administers(user)}
	if user == "" {
		return creator
	}
	grants := map[string]store.Permission{}
	for vhost := range e.vhosts {
		if p, granted := e.catalog.Permissions[store.Grantee{Vhost: vhost, User: user}]; granted {
			grants[vhost] = p
		}
	}
	creator.Grants = fmt.Sprintf("%q", grants)
	return creator
}

// administers takes a parameter's creator.
func (e *Engine) administers(user string) bool {
	return user == "" || slices.Contains(e.catalog.Users[user].Tags, "administrator")
}

func (v *vhost) appendFederated(all []wan.Federated) []wan.Federated {
	add := func(f wan.Federated, arguments store.Arguments, p policy.Applied) {
		f.Vhost, f.Arguments = v.name, decodeArguments(arguments)
		f.Upstream, _ = p.Definition[admin.UpstreamComponent].(string)
		f.Set, _ = p.Definition[admin.UpstreamSetComponent].(string)
		if f.Arguments[wan.PurposeArgument] == nil {
			all = append(all, f)
		}
	}
	for _, x := range v.exchanges {
		if federates(x.policy) && !x.Internal {
			add(wan.Federated{Name: x.Name, ExchangeType: x.Type, Durable: !x.Transient, AutoDelete: x.AutoDelete}, x.Arguments, x.policy)
		}
	}
	for _, q := range v.queues {
		if federates(q.policy) && !q.Exclusive() {
			add(wan.Federated{Name: q.Name, Durable: !q.Transient, AutoDelete: q.AutoDelete}, q.Arguments, q.policy)
		}
	}
	return all
}

func (s linkSite) AwaitBindings(ctx context.Context, vhost, name string, seen uint64) (found []wan.Binding, revision uint64, err error) {
	err = s.locked(func() error {
		v, err := s.findVhost(vhost)
		if err != nil {
			return err
		}
		x := v.exchanges[name]
		if x != nil {
			if err := s.awaitOn(ctx, &x.rebound, func() bool { return x.revision != seen }); err != nil {
				return err
			}
		}
		if x == nil || v.exchanges[name] != x {
			return v.errNo("exchange", name)
		}
		found, revision = x.outgoing(), x.revision
		return s.commitOn(ctx, s.home)
	})
	return found, revision, err
}

func (x *exchange) outgoing() (all []wan.Binding) {
	for to := range x.bound {
		for b := range to.bindings {
			if b.Exchange == x.Name {
				all = append(all, wan.Binding{Key: b.Key, Arguments: string(b.Arguments)})
			}
		}
	}
	return all
}

func (s linkSite) ClearFinished(ctx context.Context, p wan.Parameter) error {
	name := store.ParameterName{Vhost: p.Vhost, Component: p.Component, Name: p.Name}
	return s.do(ctx, func() error {
		if s.catalog.Parameters[name] != p.Value {
			return nil
		} else if s.finishes == nil {
			s.finishes = map[store.ParameterName]uint64{}
		}
		s.finishes[name]++
		return s.amend(store.AppendParameter(s.entry[:0], name, "", ""))
	})
}

// setLink refuses at once what the link's creator would be refused when it ran.
func (o operator) setLink(p admin.Parameter) error {
	name := store.ParameterName{Vhost: p.Vhost, Component: p.Component, Name: p.Name}
	if o.catalog.Creators[name] == p.Creator || o.administers(p.Creator) {
		p.Value = wan.KeepPasswords(p.Value, []byte(o.catalog.Parameters[name]))
	}
	_, missing := o.findVhost(p.Vhost)
	if err := cmp.Or(validate.Parameter(p), missing); err != nil {
		return err
	}
	reach, _ := wan.Check(p)
	if reach.Files && !o.administers(p.Creator) {
		return admin.ErrNotAuthorised.Errorf("%v", wan.ErrFilesNeedAdministrator)
	}
	for _, vhost := range reach.Vhosts {
		if _, permitted := o.catalog.Permissions[store.Grantee{Vhost: vhost, User: p.Creator}]; !permitted && p.Creator != "" {
			return admin.ErrNotAuthorised.Errorf("a link has only its creator's permissions, and user '%s' has none in vhost '%s'; see agentctl set_permissions", p.Creator, vhost)
		}
	}
	return o.putParameter(name, p.Value, p.Creator)
}

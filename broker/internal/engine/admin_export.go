package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
)

// exportSnapshot is the definitions at one moment. It is quick to take, and is described with no lock held.
type exportSnapshot struct {
	*store.Catalog
	only      string // the one virtual host, if not all
	exchanges []store.Exchange
	queues    []store.QueueDefinition
	bindings  []boundItem
}

func (o operator) Export(ctx context.Context, only string) (d admin.Definitions, err error) {
	s := exportSnapshot{only: only}
	err = o.do(ctx, func() error {
		if _, err := o.findVhost(only); only != "" && err != nil {
			return err
		}
		s.Catalog = o.catalog.Fork()
		for _, v := range o.vhosts {
			if s.has(v.name) {
				s.take(v)
			}
		}
		return nil
	})
	if err != nil {
		return d, err
	}
	if only == "" {
		s.describeAccounts(&d)
	}
	s.describeSettings(&d)
	s.describeTopology(&d)
	return d, nil
}

func (s *exportSnapshot) has(vhost string) bool { return s.only == "" || vhost == s.only }

// take leaves out what no import could make again.
func (s *exportSnapshot) take(v *vhost) {
	takeBindings := func(d *destination, to admin.Item) {
		for b := range d.bindings {
			s.bindings = append(s.bindings, boundItem{b, to})
		}
	}
	for _, x := range v.exchanges {
		if _, system := systemExchanges[x.Name]; !system {
			s.exchanges = append(s.exchanges, x.Exchange)
		}
		takeBindings(&x.destination, admin.Item{Section: admin.ExchangeSection, Vhost: v.name, Name: x.Name})
	}
	for _, q := range v.queues {
		if !q.Exclusive() && !strings.HasPrefix(q.Name, reservedPrefix) {
			s.queues = append(s.queues, q.QueueDefinition)
			takeBindings(&q.destination, admin.Item{Section: admin.QueueSection, Vhost: v.name, Name: q.Name})
		}
	}
}

func byGrantee(a, b store.Grantee) int {
	return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.User, b.User))
}

func (s *exportSnapshot) describeAccounts(d *admin.Definitions) {
	for _, name := range slices.Sorted(maps.Keys(s.Users)) {
		d.Users = append(d.Users, admin.DefinedUser{User: describeUser(s.Users[name]), Limits: maps.Clone(s.Limits[store.Grantee{User: name}])})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Vhosts)) {
		v := s.Vhosts[name]
		d.Vhosts = append(d.Vhosts, admin.Vhost{Name: name, Description: v.Description, Tags: slices.Clone(v.Tags), DefaultQueueType: v.DefaultQueueType})
	}
	for _, g := range slices.SortedFunc(maps.Keys(s.Permissions), byGrantee) {
		d.Permissions = append(d.Permissions, describePermission(g, s.Permissions[g]))
	}
	for _, g := range slices.SortedFunc(maps.Keys(s.TopicPermissions), byGrantee) {
		for _, exchange := range slices.Sorted(maps.Keys(s.TopicPermissions[g])) {
			p := s.TopicPermissions[g][exchange]
			d.TopicPermissions = append(d.TopicPermissions, describeTopicPermission(g, exchange, p))
		}
	}
}

func (s *exportSnapshot) describeSettings(d *admin.Definitions) {
	for holder, limits := range s.Limits {
		if holder.Vhost != "" {
			value, _ := json.Marshal(limits) // which cannot fail
			s.Parameters[store.ParameterName{Vhost: holder.Vhost, Component: admin.VhostLimitsComponent, Name: admin.VhostLimitsName}] = string(value)
		}
	}
	for _, p := range slices.SortedFunc(maps.Keys(s.Parameters), func(a, b store.ParameterName) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Component, b.Component), cmp.Compare(a.Name, b.Name))
	}) {
		switch value := json.RawMessage(s.Parameters[p]); {
		case !s.has(p.Vhost):
		case p.Vhost == "":
			d.GlobalParameters = append(d.GlobalParameters, admin.GlobalParameter{Name: p.Name, Value: value})
		default:
			d.Parameters = append(d.Parameters, admin.Parameter{Vhost: p.Vhost, Component: p.Component, Name: p.Name, Value: value, Creator: s.Creators[p]})
		}
	}
	for _, p := range slices.SortedFunc(maps.Values(s.Policies), func(a, b store.Policy) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	}) {
		switch {
		case !s.has(p.Vhost):
		case p.Operator:
			d.OperatorPolicies = append(d.OperatorPolicies, describePolicy(p))
		default:
			d.Policies = append(d.Policies, describePolicy(p))
		}
	}
}

func (s *exportSnapshot) describeTopology(d *admin.Definitions) {
	slices.SortFunc(s.exchanges, func(a, b store.Exchange) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
	for _, x := range s.exchanges {
		d.Exchanges = append(d.Exchanges, describeExchange(x))
	}
	slices.SortFunc(s.queues, func(a, b store.QueueDefinition) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
	for _, q := range s.queues {
		arguments := plainArguments(q.Arguments)
		kind, _ := arguments["x-queue-type"].(string)
		if kind == "" && s.Vhosts[q.Vhost].DefaultQueueType == "quorum" { // RabbitMQ's import goes by the argument alone
			arguments["x-queue-type"] = "classic"
		}
		d.Queues = append(d.Queues, admin.DefinedQueue{Type: cmp.Or(kind, "classic"), QueueDeclaration: admin.QueueDeclaration{
			Name: q.Name, Vhost: q.Vhost, Durable: !q.Transient, AutoDelete: q.AutoDelete, Arguments: arguments,
		}})
	}
	slices.SortFunc(s.bindings, func(a, b boundItem) int {
		return cmp.Or(cmp.Compare(a.to.Vhost, b.to.Vhost), cmp.Compare(a.Exchange, b.Exchange), cmp.Compare(a.to.Section, b.to.Section),
			cmp.Compare(a.to.Name, b.to.Name), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Arguments, b.Arguments))
	})
	for _, l := range s.bindings {
		d.Bindings = append(d.Bindings, admin.Binding{
			Vhost: l.to.Vhost, Source: l.Exchange, Destination: l.to.Name, DestinationType: string(l.to.Section), RoutingKey: l.Key, Arguments: plainArguments(l.Arguments),
		})
	}
}

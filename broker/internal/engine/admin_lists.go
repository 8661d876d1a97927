package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/convert"
	"github.com/warrenmq/warren/broker/internal/store"
)

// listEach is list for what lives in a virtual host.
func listEach[Row any](ctx context.Context, o operator, name string, add func([]Row, *vhost) []Row, order func(a, b Row) int) ([]Row, error) {
	return list(ctx, o, name, func(in func(string) bool) (rows []Row) {
		for _, v := range o.vhosts {
			if in(v.name) {
				rows = add(rows, v)
			}
		}
		return rows
	}, order)
}

func (o operator) Exchanges(ctx context.Context, vhost string) ([]admin.Exchange, error) {
	return listEach(ctx, o, vhost, o.exchangeTraffic(ctx, vhost).describeExchanges, func(a, b admin.Exchange) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
}

func (t ExchangeTraffic) describeExchanges(rows []admin.Exchange, v *vhost) []admin.Exchange {
	rows = append(rows, admin.Exchange{Vhost: v.name, Type: "direct", Durable: true, Arguments: admin.Table{}, MessageStats: t[v.name][""]})
	for _, x := range v.exchanges {
		row := describeExchange(x.Exchange)
		row.Policy, row.MessageStats = x.policy.Policy, t[v.name][x.Name]
		rows = append(rows, row)
	}
	return rows
}

func describeExchange(x store.Exchange) admin.Exchange {
	return admin.Exchange{
		Name: x.Name, Vhost: x.Vhost, Type: x.Type, Durable: !x.Transient, AutoDelete: x.AutoDelete, Internal: x.Internal,
		Arguments: plainArguments(x.Arguments),
	}
}

func (o operator) Bindings(ctx context.Context, vhost string) ([]admin.Binding, error) {
	return listEach(ctx, o, vhost, describeBindings, func(a, b admin.Binding) int {
		order := cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Destination, b.Destination),
			cmp.Compare(a.DestinationType, b.DestinationType), cmp.Compare(a.RoutingKey, b.RoutingKey))
		if order != 0 {
			return order
		}
		return cmp.Compare(fmt.Sprint(a.Arguments), fmt.Sprint(b.Arguments))
	})
}

func describeBindings(rows []admin.Binding, v *vhost) []admin.Binding {
	add := func(kind, destination string, b store.Binding) {
		rows = append(rows, admin.Binding{
			Source: b.Exchange, Vhost: v.name, Destination: destination, DestinationType: kind,
			RoutingKey: b.Key, Arguments: plainArguments(b.Arguments), PropertiesKey: propertiesKey(b),
		})
	}
	for _, q := range v.queues {
		add("queue", q.Name, store.Binding{Key: q.Name})
		for b := range q.bindings {
			add("queue", q.Name, b)
		}
	}
	for _, x := range v.exchanges {
		for b := range x.bindings {
			add("exchange", x.Name, b)
		}
	}
	return rows
}

// propertiesKey tells a binding from the others between its two ends.
func propertiesKey(b store.Binding) string {
	key := strings.ReplaceAll(url.QueryEscape(b.Key), "~", "%7E")
	switch {
	case len(b.Arguments) > 0:
		sum := sha256.Sum256([]byte(b.Arguments))
		return key + "~" + base64.RawURLEncoding.EncodeToString(sum[:9])
	case key == "":
		return "~"
	}
	return key
}

func plainArguments(stored store.Arguments) admin.Table {
	return convert.PlainTable(decodeArguments(stored))
}

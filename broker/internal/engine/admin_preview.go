package engine

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/convert"
	"github.com/warrenmq/warren/broker/internal/plan"
	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/validate"
)

func (o operator) PreviewPolicy(ctx context.Context, change admin.PolicyChange) (admin.PolicyPreview, error) {
	preview := admin.PolicyPreview{Queues: []admin.PolicyEffect{}, Exchanges: []admin.PolicyEffect{}, Moves: []admin.Relocation{}}
	var p *policy.Policy
	if !change.Clear {
		var err error
		if p, err = validate.Policy(change.Policy, change.Operator); err != nil {
			return preview, err
		}
	}
	if err := o.beginAmending(ctx); err != nil {
		return preview, err
	}
	d, err := o.draftPolicy(ctx, store.PolicyName{Vhost: change.Vhost, Name: change.Name, Operator: change.Operator}, p)
	if err == nil {
		names := slices.Sorted(maps.Keys(d.found))
		err = o.locked(func() error {
			o.foresee(&preview, d, names, change.Operator)
			return nil
		})
	}
	o.endAmending()
	return preview, o.confirm(ctx, err)
}

func (o operator) foresee(preview *admin.PolicyPreview, d policyDraft, names []string, operators bool) {
	compare := func(rows *[]admin.PolicyEffect, name string, now, then policy.Applied) bool {
		row := admin.PolicyEffect{Name: name, From: now.Policy, To: then.Policy}
		if operators {
			row.From, row.To = now.OperatorPolicy, then.OperatorPolicy
		}
		differs := row.From != row.To || !reflect.DeepEqual(now.Definition, then.Definition)
		if differs {
			row.Definition = convert.PlainTable(then.Definition)
			*rows = append(*rows, row)
		}
		return differs
	}
	trial := o.updatePlanner().Clone()
	for _, name := range names {
		if x := d.vhost.exchanges[name]; x != nil {
			compare(&preview.Exchanges, name, x.policy, d.found[name].For(policy.Exchange))
		}
		q := d.vhost.queues[name]
		if q == nil {
			continue
		}
		then := q.policyFrom(d.found[name])
		if !compare(&preview.Queues, name, q.policy, then) || !o.catalog.ActiveActive || q.Exclusive() {
			continue
		}
		if move, moves := o.relocation(trial, q, plan.WishOf(decodeArguments(q.Arguments), then.Definition)); moves {
			preview.Moves = append(preview.Moves, move)
		}
	}
}

func (o operator) relocation(trial *plan.Cluster, q *liveQueue, wish plan.Wish) (admin.Relocation, bool) {
	if now := q.placement.wish; now.Mode == wish.Mode && now.Count == wish.Count && slices.Equal(now.Nodes, wish.Nodes) {
		return admin.Relocation{}, false
	}
	home := admin.Placement{Master: o.self.Node, Nodes: []string{o.self.Node}}
	for _, n := range o.view.Nodes {
		if q.Lasting() {
			home.Nodes = append(home.Nodes, n.Name)
		}
	}
	from, to := home, home
	var account *store.Mirrored
	if m, mirrored := o.catalog.Mirrored[q.ID]; mirrored {
		account, from = &m, admin.Placement{Mirrored: true, Master: m.Record.Primary.Node, Nodes: slices.Concat(m.Holders, m.Waiting)}
	}
	if to.Mirrored = wish.Mode != ""; to.Mirrored {
		to.Master, to.Nodes = trial.Foresee(account, wish)
	}
	for _, place := range []*admin.Placement{&from, &to} {
		place.Nodes = slices.Compact(slices.Sorted(slices.Values(place.Nodes)))
	}
	return admin.Relocation{Queue: q.Name, From: from, To: to}, !reflect.DeepEqual(from, to)
}

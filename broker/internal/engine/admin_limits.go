package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/validate"
)

func (o operator) VhostLimits(ctx context.Context, vhost string) ([]admin.VhostLimits, error) {
	return list(ctx, o, vhost, func(in func(string) bool) (rows []admin.VhostLimits) {
		for holder, limits := range o.catalog.Limits {
			if holder.Vhost != "" && in(holder.Vhost) {
				rows = append(rows, admin.VhostLimits{Vhost: holder.Vhost, Value: maps.Clone(limits)})
			}
		}
		return rows
	}, func(a, b admin.VhostLimits) int { return cmp.Compare(a.Vhost, b.Vhost) })
}

func (o operator) UserLimits(ctx context.Context, user string) ([]admin.UserLimits, error) {
	rows := []admin.UserLimits{}
	err := o.do(ctx, func() error {
		if _, err := o.findUser(user); user != "" && err != nil {
			return err
		}
		for holder, limits := range o.catalog.Limits {
			if holder.User != "" && (user == "" || holder.User == user) {
				rows = append(rows, admin.UserLimits{User: holder.User, Value: maps.Clone(limits)})
			}
		}
		return nil
	})
	slices.SortFunc(rows, func(a, b admin.UserLimits) int { return cmp.Compare(a.User, b.User) })
	return rows, err
}

func (o operator) SetVhostLimits(ctx context.Context, vhost string, limits admin.Limits) error {
	return o.changeLimits(ctx, store.Grantee{Vhost: vhost}, nil, limits)
}

func (o operator) SetUserLimits(ctx context.Context, user string, limits admin.Limits) error {
	return o.changeLimits(ctx, store.Grantee{User: user}, nil, limits)
}

func (o operator) ClearVhostLimits(ctx context.Context, vhost string, names ...string) error {
	return o.clearLimits(ctx, store.Grantee{Vhost: vhost}, names)
}

func (o operator) ClearUserLimits(ctx context.Context, user string, names ...string) error {
	return o.clearLimits(ctx, store.Grantee{User: user}, names)
}

func (o operator) clearLimits(ctx context.Context, holder store.Grantee, names []string) error {
	if len(names) == 0 {
		names = validate.LimitsOf(holder)
	}
	return o.changeLimits(ctx, holder, names, nil)
}

func (o operator) changeLimits(ctx context.Context, holder store.Grantee, cleared []string, set admin.Limits) error {
	if err := validate.LimitNames(holder, slices.Concat(cleared, slices.Sorted(maps.Keys(set)))); err != nil {
		return err
	}
	return o.do(ctx, func() error {
		_, err := o.findVhost(holder.Vhost)
		if holder.User != "" {
			_, err = o.findUser(holder.User)
		}
		if err != nil {
			return err
		}
		next := admin.Limits{}
		maps.Copy(next, o.catalog.Limits[holder])
		maps.DeleteFunc(next, func(name string, _ int) bool { return slices.Contains(cleared, name) })
		maps.Copy(next, set)
		return o.amend(store.AppendLimits(o.entry[:0], holder, next))
	})
}

package engine

import (
	"cmp"
	"context"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/validate"
)

func (o operator) Vhosts(ctx context.Context) ([]admin.Vhost, error) {
	return list(ctx, o, "", func(func(string) bool) (rows []admin.Vhost) {
		for _, v := range o.catalog.Vhosts {
			rows = append(rows, admin.Vhost{Name: v.Name, Description: v.Description, Tags: append([]string{}, v.Tags...), DefaultQueueType: v.DefaultQueueType})
		}
		return rows
	}, func(a, b admin.Vhost) int { return cmp.Compare(a.Name, b.Name) })
}

func (o operator) PutVhost(ctx context.Context, v admin.Vhost) error {
	if err := validate.Vhost(v); err != nil {
		return err
	}
	return o.do(ctx, func() error {
		err := o.amend(store.AppendVhost(o.entry[:0], store.Vhost{Name: v.Name, Description: v.Description, Tags: v.Tags, DefaultQueueType: v.DefaultQueueType}))
		if err == nil && o.vhosts[v.Name] == nil {
			o.addVhost(v.Name)
		}
		return err
	})
}

func (o operator) DeleteVhost(ctx context.Context, name string) error {
	return o.do(ctx, func() error {
		v, err := o.findVhost(name)
		if err != nil {
			return err
		}
		if err := o.amend(store.AppendDeleteVhost(o.entry[:0], name)); err != nil {
			return err
		}
		return o.awaitRelease(ctx, o.dropVhost(v))
	})
}

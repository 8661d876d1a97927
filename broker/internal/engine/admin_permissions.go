package engine

import (
	"cmp"
	"context"
	"maps"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/validate"
)

func (o operator) Permissions(ctx context.Context, vhost string) ([]admin.Permission, error) {
	return list(ctx, o, vhost, func(in func(string) bool) (rows []admin.Permission) {
		for g, p := range o.catalog.Permissions {
			if in(g.Vhost) {
				rows = append(rows, describePermission(g, p))
			}
		}
		return rows
	}, func(a, b admin.Permission) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.User, b.User))
	})
}

func describePermission(g store.Grantee, p store.Permission) admin.Permission {
	return admin.Permission{User: g.User, Vhost: g.Vhost, Configure: p.Configure, Write: p.Write, Read: p.Read}
}

func (o operator) SetPermission(ctx context.Context, p admin.Permission) error {
	if err := validate.Permission(p); err != nil {
		return err
	}
	g := store.Grantee{Vhost: p.Vhost, User: p.User}
	return o.grant(ctx, g, func(buf []byte) []byte {
		return store.AppendPermission(buf, g, store.Permission{Configure: p.Configure, Write: p.Write, Read: p.Read})
	})
}

func (o operator) ClearPermission(ctx context.Context, vhost, user string) error {
	g := store.Grantee{Vhost: vhost, User: user}
	return o.grant(ctx, g, func(buf []byte) []byte { return store.AppendDeletePermission(buf, g) })
}

func (o operator) TopicPermissions(ctx context.Context, vhost string) ([]admin.TopicPermission, error) {
	return list(ctx, o, vhost, func(in func(string) bool) (rows []admin.TopicPermission) {
		for g, byExchange := range o.catalog.TopicPermissions {
			for exchange, p := range byExchange {
				if in(g.Vhost) {
					rows = append(rows, describeTopicPermission(g, exchange, p))
				}
			}
		}
		return rows
	}, func(a, b admin.TopicPermission) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.User, b.User), cmp.Compare(a.Exchange, b.Exchange))
	})
}

func describeTopicPermission(g store.Grantee, exchange string, p store.TopicPermission) admin.TopicPermission {
	return admin.TopicPermission{User: g.User, Vhost: g.Vhost, Exchange: exchange, Write: p.Write, Read: p.Read}
}

func (o operator) SetTopicPermission(ctx context.Context, p admin.TopicPermission) error {
	g := store.Grantee{Vhost: p.Vhost, User: p.User}
	if err := validate.TopicPermission(p); err != nil {
		return err
	}
	return o.grant(ctx, g, func(buf []byte) []byte {
		byExchange := map[string]store.TopicPermission{}
		maps.Copy(byExchange, o.catalog.TopicPermissions[g])
		byExchange[p.Exchange] = store.TopicPermission{Write: p.Write, Read: p.Read}
		return store.AppendTopicPermissions(buf, g, byExchange)
	})
}

func (o operator) ClearTopicPermission(ctx context.Context, vhost, user, exchange string) error {
	g := store.Grantee{Vhost: vhost, User: user}
	return o.grant(ctx, g, func(buf []byte) []byte {
		kept := maps.Clone(o.catalog.TopicPermissions[g])
		maps.DeleteFunc(kept, func(name string, _ store.TopicPermission) bool { return exchange == "" || name == exchange })
		return store.AppendTopicPermissions(buf, g, kept)
	})
}

// grant changes what a grantee may do, on open connections too.
func (o operator) grant(ctx context.Context, g store.Grantee, appendEntry func([]byte) []byte) error {
	return o.do(ctx, func() error {
		_, noUser := o.findUser(g.User)
		_, noVhost := o.findVhost(g.Vhost)
		if err := cmp.Or(noUser, noVhost); err != nil {
			return err
		}
		defer o.refreshRights(g.User)
		return o.amend(appendEntry(o.entry[:0]))
	})
}

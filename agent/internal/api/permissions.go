package api

import (
	"context"
	"slices"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

func addPermissionRoutes(t routes) {
	t.read("/api/permissions", gate.Administrator, list(admin.Broker.Permissions))
	t.read("/api/vhosts/{vhost}/permissions", gate.Administrator, list(admin.Broker.Permissions))
	t.read("/api/users/{name}/permissions", gate.Administrator, ofUser(admin.Broker.Permissions, func(p admin.Permission) string { return p.User }))
	t.read("/api/permissions/{vhost}/{user}", gate.Administrator, getPermission)
	t.change("PUT /api/permissions/{vhost}/{user}", gate.Administrator, gate.Audited("set permissions", "configure", "write", "read"), creating(getPermission, putPermission))
	t.change("DELETE /api/permissions/{vhost}/{user}", gate.Administrator, gate.Audited("clear permissions"), func(r request) (any, error) {
		return nil, r.broker.ClearPermission(r.ctx, r.vhost(), r.name("user"))
	})

	t.read("/api/topic-permissions", gate.Administrator, list(admin.Broker.TopicPermissions))
	t.read("/api/vhosts/{vhost}/topic-permissions", gate.Administrator, list(admin.Broker.TopicPermissions))
	t.read("/api/users/{name}/topic-permissions", gate.Administrator, ofUser(admin.Broker.TopicPermissions, func(p admin.TopicPermission) string { return p.User }))
	t.read("/api/topic-permissions/{vhost}/{user}", gate.Administrator, getTopicPermissions)
	t.change("PUT /api/topic-permissions/{vhost}/{user}", gate.Administrator, gate.Audited("set topic permissions", "exchange", "write", "read"), creating(getTopicPermissions, putTopicPermission))
	for _, path := range []string{"/api/topic-permissions/{vhost}/{user}", "/api/topic-permissions/{vhost}/{user}/{exchange}"} {
		t.change("DELETE "+path, gate.Administrator, gate.Audited("clear topic permissions"), func(r request) (any, error) {
			return nil, r.broker.ClearTopicPermission(r.ctx, r.vhost(), r.name("user"), r.name("exchange"))
		})
	}
}

// ofUser serves one user's part of a list.
func ofUser[T any](fetch func(admin.Broker, context.Context, string) ([]T, error), userOf func(T) string) route {
	return func(r request) (any, error) {
		if _, err := getUser(r); err != nil {
			return nil, err
		}
		items, err := fetch(r.broker, r.ctx, "")
		return slices.DeleteFunc(append([]T{}, items...), func(item T) bool { return userOf(item) != r.name("name") }), err
	}
}

// granted returns the rows of the route's user in its virtual host, of which there must be one or more.
func granted[T any](r request, what string, fetch func(admin.Broker, context.Context, string) ([]T, error), userOf func(T) string) ([]T, error) {
	all, err := fetch(r.broker, r.ctx, r.vhost())
	all = slices.DeleteFunc(all, func(row T) bool { return userOf(row) != r.name("user") })
	if err == nil && len(all) == 0 {
		err = admin.ErrNotFound.Errorf("user %q has no %s in vhost %q", r.name("user"), what, r.vhost())
	}
	return all, err
}

func getPermission(r request) (any, error) {
	found, err := granted(r, "permissions", admin.Broker.Permissions, func(p admin.Permission) string { return p.User })
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

func getTopicPermissions(r request) (any, error) {
	return granted(r, "topic permissions", admin.Broker.TopicPermissions, func(p admin.TopicPermission) string { return p.User })
}

func putPermission(r request) (any, error) {
	var permission admin.Permission
	if err := Decode(r.Request, &permission); err != nil {
		return nil, err
	}
	permission.Vhost, permission.User = r.vhost(), r.name("user")
	return nil, r.broker.SetPermission(r.ctx, permission)
}

func putTopicPermission(r request) (any, error) {
	var permission admin.TopicPermission
	if err := Decode(r.Request, &permission); err != nil {
		return nil, err
	}
	permission.Vhost, permission.User = r.vhost(), r.name("user")
	return nil, r.broker.SetTopicPermission(r.ctx, permission)
}

package api

import (
	"context"
	"errors"
	"slices"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

func addUserRoutes(t routes) {
	t.read("/api/users/without-permissions", gate.Administrator, usersWithoutPermissions)
	t.change("POST /api/users/bulk-delete", gate.Administrator, gate.Audited("delete users", "users"), deleteUsers)
	t.read("/api/permissions/{vhost}/{user}", gate.Administrator, getPermission)
	t.read("/api/topic-permissions/{vhost}/{user}", gate.Administrator, getTopicPermissions)
}

func usersWithoutPermissions(r request) (any, error) {
	permissions, err := r.broker.Permissions(r.ctx, "")
	if err != nil {
		return nil, err
	}
	permitted := map[string]bool{}
	for _, p := range permissions {
		permitted[p.User] = true
	}
	all, err := users(r.broker, r.ctx, "")
	return slices.DeleteFunc(all, func(u shownUser) bool { return permitted[u.Name] }), err
}

// deleteUsers passes over those that do not exist, so that it can be repeated after a failure.
func deleteUsers(r request) (any, error) {
	var body struct {
		Users []string `json:"users"`
	}
	if err := Decode(r.Request, &body); err != nil {
		return nil, err
	} else if body.Users == nil {
		return nil, admin.ErrInvalid.Errorf("the body must hold users, a list of names")
	}
	for _, name := range body.Users {
		if err := r.broker.DeleteUser(r.ctx, name); err != nil && !errors.Is(err, admin.ErrNotFound) {
			return nil, err
		}
	}
	return nil, nil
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

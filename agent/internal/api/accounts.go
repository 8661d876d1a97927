package api

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

func addAccountRoutes(t routes) {
	t.read("/api/vhosts", gate.Management, func(r request) (any, error) {
		all, err := vhostsWithTotals(r.broker, r.ctx, "")
		return slices.DeleteFunc(all, func(v shownVhost) bool { return !r.caller.Is(gate.Monitoring) && !r.caller.Sees(v.Name) }), err
	})
	t.read("/api/vhosts/{name}", gate.Administrator, one("vhost", vhostsWithTotals, func(v shownVhost) string { return v.Name }))
	t.change("PUT /api/vhosts/{name}", gate.Administrator, gate.Audited("set vhost", "tags", "default_queue_type"), creating(one("vhost", vhosts, func(v admin.Vhost) string { return v.Name }), putVhost))
	t.change("DELETE /api/vhosts/{name}", gate.Administrator, gate.Audited("delete vhost"), func(r request) (any, error) {
		return nil, r.broker.DeleteVhost(r.ctx, r.name("name"))
	})

	t.read("/api/users", gate.Administrator, list(users))
	t.read("/api/users/{name}", gate.Administrator, getUser)
	t.change("PUT /api/users/{name}", gate.Administrator, gate.Audited("set user", "tags"), creating(getUser, putUser))
	t.change("DELETE /api/users/{name}", gate.Administrator, gate.Audited("delete user"), func(r request) (any, error) {
		return nil, r.broker.DeleteUser(r.ctx, r.name("name"))
	})
	t.change("POST /api/warren/users/{name}/authenticate", gate.Administrator, gate.Audited("check password"), authenticate)

	t.read("/api/permissions", gate.Administrator, list(admin.Broker.Permissions))
	t.read("/api/vhosts/{vhost}/permissions", gate.Administrator, list(admin.Broker.Permissions))
	t.read("/api/users/{name}/permissions", gate.Administrator, ofUser(admin.Broker.Permissions, func(p admin.Permission) string { return p.User }))
	t.change("PUT /api/permissions/{vhost}/{user}", gate.Administrator, gate.Audited("set permissions", "configure", "write", "read"), creating(getPermission, putPermission))
	t.change("DELETE /api/permissions/{vhost}/{user}", gate.Administrator, gate.Audited("clear permissions"), func(r request) (any, error) {
		return nil, r.broker.ClearPermission(r.ctx, r.vhost(), r.name("user"))
	})

	t.read("/api/topic-permissions", gate.Administrator, list(admin.Broker.TopicPermissions))
	t.read("/api/vhosts/{vhost}/topic-permissions", gate.Administrator, list(admin.Broker.TopicPermissions))
	t.read("/api/users/{name}/topic-permissions", gate.Administrator, ofUser(admin.Broker.TopicPermissions, func(p admin.TopicPermission) string { return p.User }))
	t.change("PUT /api/topic-permissions/{vhost}/{user}", gate.Administrator, gate.Audited("set topic permissions", "exchange", "write", "read"), creating(getTopicPermissions, putTopicPermission))
	for _, path := range []string{"/api/topic-permissions/{vhost}/{user}", "/api/topic-permissions/{vhost}/{user}/{exchange}"} {
		t.change("DELETE "+path, gate.Administrator, gate.Audited("clear topic permissions"), func(r request) (any, error) {
			return nil, r.broker.ClearTopicPermission(r.ctx, r.vhost(), r.name("user"), r.name("exchange"))
		})
	}
}

func vhosts(b admin.Broker, ctx context.Context, _ string) ([]admin.Vhost, error) { //nolint:revive // shaped like a method of admin.Broker
	return b.Vhosts(ctx)
}

// shownUser has no password hash, against which a password could be guessed at leisure.
type shownUser struct {
	Name        string       `json:"name"`
	Tags        []string     `json:"tags"`
	Algorithm   string       `json:"hashing_algorithm"`
	HasPassword bool         `json:"has_password"`
	Limits      admin.Limits `json:"limits"`
}

func users(b admin.Broker, ctx context.Context, _ string) (shown []shownUser, err error) { //nolint:revive // shaped like a method of admin.Broker
	limited, err := b.UserLimits(ctx, "")
	if err != nil {
		return nil, err
	}
	limits := map[string]admin.Limits{}
	for _, row := range limited {
		limits[row.User] = row.Value
	}
	all, err := b.Users(ctx)
	for _, u := range all {
		if limits[u.Name] == nil {
			limits[u.Name] = admin.Limits{}
		}
		shown = append(shown, shownUser{u.Name, u.Tags, u.Algorithm, len(u.Hash) > 0, limits[u.Name]})
	}
	return shown, err
}

var getUser = one("user", users, func(u shownUser) string { return u.Name })

// tags are a list, or one string with commas.
type tags []string

func (t *tags) UnmarshalJSON(encoded []byte) error {
	var text string
	if json.Unmarshal(encoded, &text) != nil {
		return json.Unmarshal(encoded, (*[]string)(t))
	}
	*t = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	return nil
}

// putVhost keeps what the body leaves out.
func putVhost(r request) (any, error) {
	known, err := r.broker.Vhosts(r.ctx)
	if err != nil {
		return nil, err
	}
	var body struct {
		admin.Vhost
		Tags tags `json:"tags"`
	}
	if i := slices.IndexFunc(known, func(v admin.Vhost) bool { return v.Name == r.name("name") }); i >= 0 {
		body.Vhost, body.Tags = known[i], slices.Clone(known[i].Tags)
	}
	if err := Decode(r.Request, &body); err != nil {
		return nil, err
	}
	body.Name, body.Vhost.Tags = r.name("name"), body.Tags
	return nil, r.broker.PutVhost(r.ctx, body.Vhost)
}

// putUser keeps what the body leaves out. Warren's own only=new and
// only=existing make it fail for the other kind of user.
func putUser(r request) (any, error) {
	var body struct {
		admin.Password
		Plain *string `json:"password"`
		Tags  *tags   `json:"tags"`
	}
	if err := Decode(r.Request, &body); err != nil {
		return nil, err
	}
	user := admin.User{Name: r.name("name"), Password: body.Password}
	if body.Plain != nil {
		user.Password = admin.HashPassword(*body.Plain)
	}
	if body.Tags != nil {
		user.Tags = *body.Tags
	}

	var err error
	only := r.URL.Query().Get("only")
	switch hasPassword, hasTags := user.Hash != nil, body.Tags != nil; {
	case only == "new":
		return nil, r.broker.AddUser(r.ctx, user)
	case hasPassword && hasTags && only == "":
		return nil, r.broker.PutUser(r.ctx, user)
	case hasPassword == hasTags:
		return nil, admin.ErrInvalid.Errorf("the body must hold a password, a password_hash or tags, and with only=existing just one")
	case hasPassword:
		err = r.broker.SetPassword(r.ctx, user.Name, user.Password)
	default:
		err = r.broker.SetUserTags(r.ctx, user.Name, user.Tags)
	}
	if errors.Is(err, admin.ErrNotFound) && only == "" {
		err = r.broker.AddUser(r.ctx, user)
	}
	return nil, err
}

func authenticate(r request) (any, error) {
	var body struct {
		Password string `json:"password"`
	}
	if err := Decode(r.Request, &body); err != nil {
		return nil, err
	}
	_, err := r.broker.Authenticate(r.ctx, r.name("name"), body.Password)
	return nil, err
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

package api

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
)

func addAccountRoutes(handle func(string, route)) {
	handle("GET /api/vhosts", list(vhosts))
	handle("GET /api/vhosts/{name}", one("vhost", vhosts, func(v admin.Vhost) string { return v.Name }))
	handle("PUT /api/vhosts/{name}", putVhost)
	handle("DELETE /api/vhosts/{name}", func(r request) (any, error) { return nil, r.broker.DeleteVhost(r.ctx, r.name("name")) })

	handle("GET /api/users", list(users))
	handle("GET /api/users/{name}", getUser)
	handle("PUT /api/users/{name}", putUser)
	handle("DELETE /api/users/{name}", func(r request) (any, error) { return nil, r.broker.DeleteUser(r.ctx, r.name("name")) })
	handle("POST /api/warren/users/{name}/authenticate", authenticate)

	handle("GET /api/permissions", list(admin.Broker.Permissions))
	handle("GET /api/vhosts/{vhost}/permissions", list(admin.Broker.Permissions))
	handle("GET /api/users/{name}/permissions", ofUser(admin.Broker.Permissions, func(p admin.Permission) string { return p.User }))
	handle("PUT /api/permissions/{vhost}/{user}", putPermission)
	handle("DELETE /api/permissions/{vhost}/{user}", func(r request) (any, error) {
		return nil, r.broker.ClearPermission(r.ctx, r.vhost(), r.name("user"))
	})

	clearTopics := func(r request) (any, error) {
		return nil, r.broker.ClearTopicPermission(r.ctx, r.vhost(), r.name("user"), r.name("exchange"))
	}
	handle("GET /api/topic-permissions", list(admin.Broker.TopicPermissions))
	handle("GET /api/vhosts/{vhost}/topic-permissions", list(admin.Broker.TopicPermissions))
	handle("GET /api/users/{name}/topic-permissions", ofUser(admin.Broker.TopicPermissions, func(p admin.TopicPermission) string { return p.User }))
	handle("PUT /api/topic-permissions/{vhost}/{user}", putTopicPermission)
	handle("DELETE /api/topic-permissions/{vhost}/{user}", clearTopics)
	handle("DELETE /api/topic-permissions/{vhost}/{user}/{exchange}", clearTopics)
}

func vhosts(b admin.Broker, ctx context.Context, _ string) ([]admin.Vhost, error) { //nolint:revive // shaped like a method of admin.Broker
	return b.Vhosts(ctx)
}

func users(b admin.Broker, ctx context.Context, _ string) ([]admin.User, error) { //nolint:revive // shaped like a method of admin.Broker
	return b.Users(ctx)
}

var getUser = one("user", users, func(u admin.User) string { return u.Name })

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

package api

import (
	"context"
	"errors"
	"slices"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

func addUserRoutes(t routes) {
	t.read("/api/users", gate.Administrator, list(users))
	t.read("/api/users/{name}", gate.Administrator, getUser)
	t.change("PUT /api/users/{name}", gate.Administrator, gate.Audited("set user", "tags"), creating(getUser, putUser))
	t.change("DELETE /api/users/{name}", gate.Administrator, gate.Audited("delete user"), func(r request) (any, error) {
		return nil, r.broker.DeleteUser(r.ctx, r.name("name"))
	})
	t.change("POST /api/warren/users/{name}/authenticate", gate.Administrator, gate.Audited("check password"), authenticate)
	t.read("/api/users/without-permissions", gate.Administrator, usersWithoutPermissions)
	t.change("POST /api/users/bulk-delete", gate.Administrator, gate.Audited("delete users", "users"), deleteUsers)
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

package engine

import (
	"cmp"
	"context"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/password"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/validate"
)

func (o operator) Users(ctx context.Context) ([]admin.User, error) {
	return list(ctx, o, "", func(func(string) bool) (rows []admin.User) {
		for _, u := range o.catalog.Users {
			rows = append(rows, describeUser(u))
		}
		return rows
	}, func(a, b admin.User) int { return cmp.Compare(a.Name, b.Name) })
}

func describeUser(u store.User) admin.User {
	return admin.User{
		Name: u.Name, Tags: append([]string{}, u.Tags...),
		Password: admin.Password{Hash: append([]byte{}, u.PasswordHash...), Algorithm: u.HashingAlgorithm},
	}
}

func (o operator) findUser(name string) (store.User, error) {
	if u, exists := o.catalog.Users[name]; exists {
		return u, nil
	}
	return store.User{}, admin.ErrNotFound.Errorf("no user '%s'", name)
}

func (o operator) AddUser(ctx context.Context, u admin.User) error {
	return o.do(ctx, func() error {
		if _, exists := o.catalog.Users[u.Name]; exists {
			return admin.ErrExists.Errorf("user '%s' already exists", u.Name)
		}
		return o.putUser(u)
	})
}

func (o operator) PutUser(ctx context.Context, u admin.User) error {
	return o.do(ctx, func() error { return o.putUser(u) })
}

func (o operator) putUser(u admin.User) error {
	if err := validate.User(u); err != nil {
		return err
	}
	defer o.refreshRights(u.Name)
	return o.amend(store.AppendUser(o.entry[:0], store.User{
		Name: u.Name, Tags: u.Tags, PasswordHash: u.Hash, HashingAlgorithm: cmp.Or(u.Algorithm, password.SHA256),
	}))
}

func (o operator) SetPassword(ctx context.Context, user string, p admin.Password) error {
	return o.changeUser(ctx, user, func(u *admin.User) { u.Password = p })
}

func (o operator) SetUserTags(ctx context.Context, user string, tags []string) error {
	return o.changeUser(ctx, user, func(u *admin.User) { u.Tags = tags })
}

func (o operator) changeUser(ctx context.Context, name string, change func(*admin.User)) error {
	return o.do(ctx, func() error {
		stored, err := o.findUser(name)
		if err != nil {
			return err
		}
		u := describeUser(stored)
		change(&u)
		return o.putUser(u)
	})
}

func (o operator) DeleteUser(ctx context.Context, name string) error {
	return o.do(ctx, func() error {
		if _, err := o.findUser(name); err != nil {
			return err
		}
		if err := o.amend(store.AppendDeleteUser(o.entry[:0], name)); err != nil {
			return err
		}
		return o.awaitRelease(ctx, o.evictUser(name))
	})
}

func (o operator) Authenticate(ctx context.Context, name, secret string) (admin.User, error) {
	var u store.User
	if err := o.do(ctx, func() error { u = o.catalog.Users[name]; return nil }); err != nil {
		return admin.User{}, err
	}
	if !password.Matches(u.HashingAlgorithm, u.PasswordHash, secret) {
		return admin.User{}, admin.ErrRefused.Errorf("no user '%s', or a wrong password", name)
	}
	return describeUser(u), nil
}

package main

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
)

type userCommands struct {
	Add            addUserCommand          `cmd:"" name:"add_user" help:"Make a user, who has no permissions yet."`
	Delete         deleteUserCommand       `cmd:"" name:"delete_user" help:"Remove a user, and close their connections."`
	ChangePassword changePasswordCommand   `cmd:"" name:"change_password" help:"Give a user another password."`
	ClearPassword  clearPasswordCommand    `cmd:"" name:"clear_password" help:"Leave a user no password, so that only a certificate logs in."`
	Authenticate   authenticateUserCommand `cmd:"" name:"authenticate_user" help:"Check a user's password."`
	SetTags        setUserTagsCommand      `cmd:"" name:"set_user_tags" help:"Replace a user's tags."`
	List           listUsersCommand        `cmd:"" name:"list_users" help:"List the users and their tags."`
}

type userArgument struct {
	User string `arg:"" name:"username" help:"The user's name."`
}

func (a userArgument) existing() route {
	return at("/api/users/%s", a.User).with(url.Values{"only": {"existing"}})
}

type loginArguments struct {
	userArgument
	Password *string `arg:"" optional:"" help:"Without it, it is asked for or read from standard input. Put -- before one that starts with a dash."`
}

type newPassword struct {
	loginArguments
	PreHashed bool `name:"pre-hashed-password" help:"The password is a salted hash in base64, as in RabbitMQ's definitions."`
}

const saltBytes = 4

var algorithmBySize = map[int]string{
	sha256.Size: "rabbit_password_hashing_sha256",
	sha512.Size: "rabbit_password_hashing_sha512",
	md5.Size:    "rabbit_password_hashing_md5",
}

func (a newPassword) hashed(ctx context.Context, s session) (admin.Password, error) {
	text, err := s.password(ctx, a.Password)
	switch {
	case err != nil:
		return admin.Password{}, err
	case text == "":
		return noPassword, nil
	case !a.PreHashed:
		return admin.HashPassword(text), nil
	}
	hash, err := base64.StdEncoding.DecodeString(text)
	algorithm, known := algorithmBySize[len(hash)-saltBytes]
	if err != nil || !known {
		return admin.Password{}, usageError{errors.New("a pre-hashed password is base64 of a 4-byte salt and a SHA-256, SHA-512 or MD5 hash")}
	}
	return admin.Password{Hash: hash, Algorithm: algorithm}, nil
}

// noPassword is not the zero Password, whose null would mean "as it was".
var noPassword = admin.Password{Hash: []byte{}}

type addUserCommand struct{ newPassword }

func (c addUserCommand) Run(ctx context.Context, s session) error {
	password, err := c.hashed(ctx, s)
	if err != nil {
		return err
	}
	s.progress(`Adding user "%s" ...`, c.User)
	if err := s.put(ctx, at("/api/users/%s", c.User).with(url.Values{"only": {"new"}}), password); err != nil {
		return err
	}
	s.progress("Done. The user can connect once set_permissions has let them into a virtual host.")
	return nil
}

type deleteUserCommand struct{ userArgument }

func (c deleteUserCommand) Run(ctx context.Context, s session) error {
	s.progress(`Deleting user "%s" ...`, c.User)
	return s.delete(ctx, at("/api/users/%s", c.User))
}

type changePasswordCommand struct{ newPassword }

func (c changePasswordCommand) Run(ctx context.Context, s session) error {
	password, err := c.hashed(ctx, s)
	if err != nil {
		return err
	}
	s.progress(`Changing password for user "%s" ...`, c.User)
	return s.put(ctx, c.existing(), password)
}

type clearPasswordCommand struct{ userArgument }

func (c clearPasswordCommand) Run(ctx context.Context, s session) error {
	s.progress(`Clearing password for user "%s" ...`, c.User)
	return s.put(ctx, c.existing(), noPassword)
}

type authenticateUserCommand struct{ loginArguments }

func (c authenticateUserCommand) Run(ctx context.Context, s session) error {
	password, err := s.password(ctx, c.Password)
	if err != nil {
		return err
	}
	s.progress(`Authenticating user "%s" ...`, c.User)
	err = s.call(ctx, http.MethodPost, at("/api/warren/users/%s/authenticate", c.User), map[string]string{"password": password}, nil)
	if err != nil {
		return err
	}
	return s.result(map[string]string{"result": "ok"}, "Success\n")
}

type setUserTagsCommand struct {
	userArgument
	Tags []string `arg:"" optional:"" name:"tag" help:"Such as administrator, monitoring or impersonator. None removes them all."`
}

func (c setUserTagsCommand) Run(ctx context.Context, s session) error {
	tags := words(c.Tags...)
	s.progress(`Setting tags for user "%s" to [%s] ...`, c.User, strings.Join(tags, ", "))
	return s.put(ctx, c.existing(), map[string][]string{"tags": tags})
}

type listUsersCommand struct{}

func (listUsersCommand) Run(ctx context.Context, s session) error {
	s.progress("Listing users ...")
	return s.list(ctx, at("/api/users"), listing{
		item:     reflect.TypeFor[admin.User](),
		derived:  map[string]func(row) any{"user": field("name")},
		defaults: []string{"user", "tags"},
	}, nil)
}

package main

import (
	"context"
	"reflect"

	"github.com/warrenmq/warren/broker/admin"
)

type permissionCommands struct {
	Set      setPermissionsCommand      `cmd:"" name:"set_permissions" help:"Let a user into a virtual host."`
	Clear    clearPermissionsCommand    `cmd:"" name:"clear_permissions" help:"Shut a user out of a virtual host."`
	List     listPermissionsCommand     `cmd:"" name:"list_permissions" help:"List who may use a virtual host."`
	ListUser listUserPermissionsCommand `cmd:"" name:"list_user_permissions" help:"List the virtual hosts that a user may use."`

	SetTopic      setTopicPermissionsCommand      `cmd:"" name:"set_topic_permissions" help:"Limit a user's routing keys on a topic exchange."`
	ClearTopic    clearTopicPermissionsCommand    `cmd:"" name:"clear_topic_permissions" help:"Lift those limits, on one exchange or on all."`
	ListTopic     listTopicPermissionsCommand     `cmd:"" name:"list_topic_permissions" help:"List those limits in a virtual host."`
	ListUserTopic listUserTopicPermissionsCommand `cmd:"" name:"list_user_topic_permissions" help:"List those limits of a user."`
}

func permissionsBy(first string) listing {
	return listing{item: reflect.TypeFor[admin.Permission](), defaults: []string{first, "configure", "write", "read"}}
}

func topicPermissionsBy(first string) listing {
	return listing{item: reflect.TypeFor[admin.TopicPermission](), defaults: []string{first, "exchange", "write", "read"}}
}

type setPermissionsCommand struct {
	userArgument
	Configure string `arg:"" name:"conf" help:"A pattern for the names that the user may declare and delete."`
	Write     string `arg:"" help:"A pattern for those that the user may publish to, or bind as the destination."`
	Read      string `arg:"" help:"A pattern for those that the user may consume from, or bind as the source."`
}

func (c setPermissionsCommand) Run(ctx context.Context, s session) error {
	s.progress(`Setting permissions for user "%s" in vhost "%s" ...`, c.User, s.vhost)
	return s.put(ctx, at("/api/permissions/%s/%s", s.vhost, c.User), admin.Permission{Configure: c.Configure, Write: c.Write, Read: c.Read})
}

type clearPermissionsCommand struct{ userArgument }

func (c clearPermissionsCommand) Run(ctx context.Context, s session) error {
	s.progress(`Clearing permissions for user "%s" in vhost "%s" ...`, c.User, s.vhost)
	return s.delete(ctx, at("/api/permissions/%s/%s", s.vhost, c.User))
}

type listPermissionsCommand struct{}

func (listPermissionsCommand) Run(ctx context.Context, s session) error {
	s.progress(`Listing permissions for vhost "%s" ...`, s.vhost)
	return s.list(ctx, at("/api/vhosts/%s/permissions", s.vhost), permissionsBy("user"), nil)
}

type listUserPermissionsCommand struct{ userArgument }

func (c listUserPermissionsCommand) Run(ctx context.Context, s session) error {
	s.progress(`Listing permissions for user "%s" ...`, c.User)
	return s.list(ctx, at("/api/users/%s/permissions", c.User), permissionsBy("vhost"), nil)
}

type setTopicPermissionsCommand struct {
	userArgument
	Exchange string `arg:"" help:"The topic exchange."`
	Write    string `arg:"" help:"A pattern for the routing keys that the user may publish with."`
	Read     string `arg:"" help:"A pattern for those that the user may bind with."`
}

func (c setTopicPermissionsCommand) Run(ctx context.Context, s session) error {
	s.progress(`Setting topic permissions on "%s" for user "%s" in vhost "%s" ...`, c.Exchange, c.User, s.vhost)
	return s.put(ctx, at("/api/topic-permissions/%s/%s", s.vhost, c.User), admin.TopicPermission{Exchange: c.Exchange, Write: c.Write, Read: c.Read})
}

type clearTopicPermissionsCommand struct {
	userArgument
	Exchange *string `arg:"" optional:"" help:"The topic exchange (default: all)."`
}

func (c clearTopicPermissionsCommand) Run(ctx context.Context, s session) error {
	if c.Exchange == nil {
		s.progress(`Clearing topic permissions for user "%s" in vhost "%s" ...`, c.User, s.vhost)
		return s.delete(ctx, at("/api/topic-permissions/%s/%s", s.vhost, c.User))
	}
	s.progress(`Clearing topic permissions on "%s" for user "%s" in vhost "%s" ...`, *c.Exchange, c.User, s.vhost)
	return s.delete(ctx, at("/api/topic-permissions/%s/%s/%s", s.vhost, c.User, *c.Exchange))
}

type listTopicPermissionsCommand struct{}

func (listTopicPermissionsCommand) Run(ctx context.Context, s session) error {
	s.progress(`Listing topic permissions for vhost "%s" ...`, s.vhost)
	return s.list(ctx, at("/api/vhosts/%s/topic-permissions", s.vhost), topicPermissionsBy("user"), nil)
}

type listUserTopicPermissionsCommand struct{ userArgument }

func (c listUserTopicPermissionsCommand) Run(ctx context.Context, s session) error {
	s.progress(`Listing topic permissions for user "%s" ...`, c.User)
	return s.list(ctx, at("/api/users/%s/topic-permissions", c.User), topicPermissionsBy("vhost"), nil)
}

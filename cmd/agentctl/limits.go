package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/warrenmq/warren/broker/admin"
)

type limitCommands struct {
	SetVhost   setVhostLimitsCommand   `cmd:"" name:"set_vhost_limits" help:"Replace a virtual host's limits: max-connections and max-queues."`
	ClearVhost clearVhostLimitsCommand `cmd:"" name:"clear_vhost_limits" help:"Remove them."`
	ListVhost  listVhostLimitsCommand  `cmd:"" name:"list_vhost_limits" help:"List a virtual host's limits, or those of all."`

	SetUser   setUserLimitsCommand   `cmd:"" name:"set_user_limits" help:"Set some of a user's limits: max-connections and max-channels."`
	ClearUser clearUserLimitsCommand `cmd:"" name:"clear_user_limits" help:"Remove one of them, or all."`
	ListUser  listUserLimitsCommand  `cmd:"" name:"list_user_limits" help:"List a user's limits, or those of all."`
}

type limitsArgument struct {
	Definition string `arg:"" help:"A JSON object, such as '{\"max-connections\": 100}'. -1 is no limit."`
}

func (a limitsArgument) limits() (limits admin.Limits, _ error) {
	if err := json.Unmarshal([]byte(a.Definition), &limits); err != nil {
		return nil, usageError{fmt.Errorf(`the limits are not a JSON object of whole numbers (%w); write them as '{"max-connections": 100}', with the single quotes`, err)}
	}
	return limits, nil
}

func limitListing[T any](holder string) listing {
	return listing{item: reflect.TypeFor[T](), derived: map[string]func(row) any{"limits": valueAsJSON}, defaults: []string{holder, "limits"}}
}

type setVhostLimitsCommand struct{ limitsArgument }

func (c setVhostLimitsCommand) Run(ctx context.Context, s session) error {
	limits, err := c.limits()
	if err != nil {
		return err
	}
	s.progress(`Setting vhost limits to "%s" for vhost "%s" ...`, compactJSON(limits), s.vhost)
	return s.put(ctx, at("/api/parameters/%s/%s/%s", admin.VhostLimitsComponent, s.vhost, admin.VhostLimitsName), row{"value": limits})
}

type clearVhostLimitsCommand struct{}

func (clearVhostLimitsCommand) Run(ctx context.Context, s session) error {
	s.progress(`Clearing vhost "%s" limits ...`, s.vhost)
	return s.delete(ctx, at("/api/vhost-limits/%s", s.vhost))
}

type listVhostLimitsCommand struct {
	Global bool `help:"List those of every virtual host."`
}

func (c listVhostLimitsCommand) Run(ctx context.Context, s session) error {
	if c.Global {
		s.progress("Listing limits for all vhosts ...")
		return s.list(ctx, at("/api/vhost-limits"), limitListing[admin.VhostLimits]("vhost"), nil)
	}
	s.progress(`Listing limits for vhost "%s" ...`, s.vhost)
	return s.list(ctx, at("/api/vhost-limits/%s", s.vhost), limitListing[admin.VhostLimits]("vhost"), nil)
}

type limitedUser struct {
	Name string `arg:"" name:"user" help:"The user's name."`
}

type setUserLimitsCommand struct {
	limitedUser
	limitsArgument
}

func (c setUserLimitsCommand) Run(ctx context.Context, s session) error {
	limits, err := c.limits()
	if err != nil {
		return err
	}
	s.progress(`Setting user limits to "%s" for user "%s" ...`, compactJSON(limits), c.Name)
	return s.put(ctx, at("/api/user-limits/%s", c.Name), limits)
}

type clearUserLimitsCommand struct {
	limitedUser
	Limit string `arg:"" enum:"max-connections,max-channels,all" help:"max-connections, max-channels or all."`
}

func (c clearUserLimitsCommand) Run(ctx context.Context, s session) error {
	if c.Limit == "all" {
		s.progress(`Clearing all limits for user "%s" ...`, c.Name)
		return s.delete(ctx, at("/api/user-limits/%s", c.Name))
	}
	s.progress(`Clearing "%s" limit for user "%s" ...`, c.Limit, c.Name)
	return s.delete(ctx, at("/api/user-limits/%s/%s", c.Name, c.Limit))
}

type listUserLimitsCommand struct {
	Of     string `name:"user" xor:"whose" placeholder:"USER" help:"Whose to list."`
	Global bool   `xor:"whose" help:"List those of every user."`
}

func (c listUserLimitsCommand) Run(ctx context.Context, s session) error {
	switch {
	case c.Global:
		s.progress("Listing limits for all users ...")
		return s.list(ctx, at("/api/user-limits"), limitListing[admin.UserLimits]("user"), nil)
	case c.Of == "":
		return usageError{errors.New("say whose limits to list, with --user USER or --global")}
	}
	s.progress(`Listing limits for user "%s" ...`, c.Of)
	return s.list(ctx, at("/api/user-limits/%s", c.Of), limitListing[admin.UserLimits]("user"), nil)
}

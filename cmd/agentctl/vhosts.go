package main

import (
	"context"
	"fmt"
	"reflect"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/broker/admin"
)

type vhostCommands struct {
	Add    addVhostCommand    `cmd:"" name:"add_vhost" help:"Make a virtual host."`
	Delete deleteVhostCommand `cmd:"" name:"delete_vhost" help:"Remove a virtual host and all that is in it."`
	List   listVhostsCommand  `cmd:"" name:"list_vhosts" help:"List the virtual hosts."`
}

type vhostArgument struct {
	Name string `arg:"" name:"vhost" help:"The virtual host's name."`
}

type addVhostCommand struct {
	vhostArgument    `json:"-"`
	Description      *string `json:"description,omitempty" help:"What it is for."`
	Tags             *string `json:"tags,omitempty" help:"Labels, with commas between them."`
	DefaultQueueType *string `json:"default_queue_type,omitempty" placeholder:"TYPE" help:"classic or quorum."`
}

func (c addVhostCommand) Run(ctx context.Context, s session) error {
	s.progress(`Adding vhost "%s" ...`, c.Name)
	return s.put(ctx, at("/api/vhosts/%s", c.Name), c)
}

type deleteVhostCommand struct{ vhostArgument }

func (c deleteVhostCommand) Run(ctx context.Context, s session) error {
	var queues []admin.Queue
	if err := s.get(ctx, at("/api/queues/%s", c.Name), &queues); err != nil {
		return err
	}
	messages := 0
	for _, queue := range queues {
		messages += queue.Messages
	}
	loss := fmt.Sprintf("deletes vhost %q with %s and %s", c.Name, english.Plural(len(queues), "queue", ""), english.Plural(messages, "message", ""))
	if err := s.approve(ctx, loss); err != nil {
		return err
	}
	s.progress(`Deleting vhost "%s" ...`, c.Name)
	return s.delete(ctx, at("/api/vhosts/%s", c.Name))
}

type listVhostsCommand struct{ columnChoice }

func (c listVhostsCommand) Run(ctx context.Context, s session) error {
	s.progress("Listing vhosts ...")
	return s.list(ctx, at("/api/vhosts"), listing{item: reflect.TypeFor[admin.Vhost](), defaults: []string{"name"}}, c.Columns)
}

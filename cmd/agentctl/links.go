package main

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
)

type linkCommands struct {
	ShovelStatus     shovelStatusCommand     `cmd:"" name:"shovel_status" help:"Show each shovel's state and last error."`
	FederationStatus federationStatusCommand `cmd:"" name:"federation_status" help:"Show the same for each federated exchange and queue."`
	RestartShovel    restartShovelCommand    `cmd:"" name:"restart_shovel" help:"Have a shovel connect again now."`
	RestartLink      restartLinkCommand      `cmd:"" name:"restart_federation_link" help:"Have a federation link connect again now."`
	DeleteShovel     deleteShovelCommand     `cmd:"" name:"delete_shovel" help:"Remove a shovel. What it has not moved stays at its source."`
	Pause            pauseLinkCommand        `cmd:"" name:"pause_link" help:"Stop a shovel, or the links from an upstream, and keep the definition."`
	Resume           resumeLinkCommand       `cmd:"" name:"resume_link" help:"Start it again."`
}

// linkListing adds the columns that every kind has.
func linkListing(item reflect.Type, defaults ...string) listing {
	return listing{item: item, derived: listing{item: reflect.TypeFor[admin.Link]()}.known(), defaults: defaults}
}

type shovelStatusCommand struct{ columnChoice }

func (c shovelStatusCommand) Run(ctx context.Context, s session) error {
	s.progress("Listing shovels ...")
	return s.list(ctx, s.linksRoute("shovels"),
		linkListing(reflect.TypeFor[admin.Shovel](), "vhost", "name", "state", "src_uri", "dest_uri", "forwarded", "last_error"), c.Columns)
}

type federationStatusCommand struct {
	OnlyDown bool `help:"Leave out the links that are running."`
	columnChoice
}

func (c federationStatusCommand) Run(ctx context.Context, s session) error {
	s.progress("Listing federation links ...")
	l := linkListing(reflect.TypeFor[admin.FederationLink](), "id", "vhost", "type", "name", "upstream", "uri", "status", "forwarded", "last_error")
	l.derived["name"] = func(r row) any { return r[fmt.Sprint(r["type"])] }
	l.keep = func(r row) bool { return !c.OnlyDown || r["status"] != string(admin.LinkRunning) }
	return s.list(ctx, s.linksRoute("federation-links"), l, c.Columns)
}

// linksRoute is for all virtual hosts, unless one is named.
func (s session) linksRoute(what string) route {
	if s.vhostGiven {
		return at("/api/%s/%s", what, s.vhost)
	}
	return at("/api/%s", what)
}

type shovelName struct {
	Name string `arg:"" help:"The shovel's name."`
}

type restartShovelCommand struct{ shovelName }

func (c restartShovelCommand) Run(ctx context.Context, s session) error {
	s.progress(`Restarting shovel "%s" in vhost "%s" ...`, c.Name, s.vhost)
	return s.delete(ctx, at("/api/shovels/vhost/%s/%s/restart", s.vhost, c.Name))
}

type deleteShovelCommand struct{ shovelName }

func (c deleteShovelCommand) Run(ctx context.Context, s session) error {
	s.progress(`Deleting shovel "%s" in vhost "%s" ...`, c.Name, s.vhost)
	return s.delete(ctx, at("/api/shovels/vhost/%s/%s", s.vhost, c.Name))
}

type restartLinkCommand struct {
	ID string `arg:"" help:"The link's id, from federation_status."`
}

func (c restartLinkCommand) Run(ctx context.Context, s session) error {
	s.progress("Restarting federation link %s ...", c.ID)
	var links []admin.FederationLink
	if err := s.get(ctx, at("/api/federation-links"), &links); err != nil {
		return err
	}
	i := slices.IndexFunc(links, func(l admin.FederationLink) bool { return l.ID == c.ID })
	if i < 0 {
		return fmt.Errorf("no federation link has the id %q; see agentctl federation_status", c.ID)
	}
	return s.delete(ctx, at("/api/federation-links/vhost/%s/%s/%s/restart", links[i].Vhost, c.ID, links[i].Node))
}

type linkParameter struct {
	Component string `arg:"" enum:"shovel,federation-upstream" help:"shovel or federation-upstream."`
	parameterName
}

type pauseLinkCommand struct{ linkParameter }

func (c pauseLinkCommand) Run(ctx context.Context, s session) error {
	s.progress(`Pausing %s "%s" in vhost "%s" ...`, c.Component, c.Name, s.vhost)
	return c.setPaused(ctx, s, true)
}

type resumeLinkCommand struct{ linkParameter }

func (c resumeLinkCommand) Run(ctx context.Context, s session) error {
	s.progress(`Resuming %s "%s" in vhost "%s" ...`, c.Component, c.Name, s.vhost)
	return c.setPaused(ctx, s, false)
}

// setPaused sends the hidden passwords and the creator back, which keeps them.
func (c linkParameter) setPaused(ctx context.Context, s session, paused bool) error {
	var parameter struct {
		Value   map[string]json.RawMessage `json:"value"`
		Creator string                     `json:"creator"`
	}
	path := at("/api/parameters/%s/%s/%s", c.Component, s.vhost, c.Name)
	if err := s.get(ctx, path, &parameter); err != nil {
		return err
	}
	if delete(parameter.Value, "paused"); paused {
		parameter.Value["paused"] = []byte("true")
	}
	return s.put(ctx, path, parameter)
}

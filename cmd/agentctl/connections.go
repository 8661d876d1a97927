package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
)

type connectionCommands struct {
	List          listConnectionsCommand     `cmd:"" name:"list_connections" help:"List the clients that have logged in."`
	ListChannels  listChannelsCommand        `cmd:"" name:"list_channels" help:"List their channels."`
	ListConsumers listConsumersCommand       `cmd:"" name:"list_consumers" help:"List a virtual host's consumers."`
	Close         closeConnectionCommand     `cmd:"" name:"close_connection" help:"Close a connection. What it had not acknowledged is requeued."`
	CloseAll      closeAllConnectionsCommand `cmd:"" name:"close_all_connections" help:"Close those of a virtual host, or all."`
}

// clientsRoute is the route to connections or channels.
func (s session) clientsRoute(what string) route {
	if s.vhostGiven {
		return at("/api/vhosts/%s/"+what, s.vhost)
	}
	return at("/api/" + what)
}

type listConnectionsCommand struct{ columnChoice }

func (c listConnectionsCommand) Run(ctx context.Context, s session) error {
	s.progress("Listing connections ...")
	return s.list(ctx, s.clientsRoute("connections"), listing{
		item: reflect.TypeFor[admin.Connection](),
		derived: map[string]func(row) any{"protocol": func(r row) any {
			return "{" + strings.NewReplacer("AMQP ", "", "-", ",").Replace(fmt.Sprint(r["protocol"])) + "}"
		}},
		defaults: []string{"user", "peer_host", "peer_port", "state"},
	}, c.Columns)
}

type listChannelsCommand struct{ columnChoice }

func (c listChannelsCommand) Run(ctx context.Context, s session) error {
	s.progress("Listing channels ...")
	return s.list(ctx, s.clientsRoute("channels"), listing{
		item:     reflect.TypeFor[admin.Channel](),
		derived:  map[string]func(row) any{"connection": field("connection_details", "pid")},
		defaults: []string{"pid", "user", "consumer_count", "messages_unacknowledged"},
	}, c.Columns)
}

type listConsumersCommand struct{ columnChoice }

func (c listConsumersCommand) Run(ctx context.Context, s session) error {
	s.progress("Listing consumers in vhost %s ...", s.vhost)
	return s.list(ctx, at("/api/consumers/%s", s.vhost), listing{
		item:     reflect.TypeFor[admin.Consumer](),
		derived:  map[string]func(row) any{"queue_name": field("queue", "name"), "channel_pid": field("channel_details", "pid")},
		defaults: []string{"queue_name", "channel_pid", "consumer_tag", "ack_required", "prefetch_count", "active", "arguments"},
	}, c.Columns)
}

type explanation struct {
	Explanation string `arg:"" help:"What the client is told."`
}

func (e explanation) closing(connection string) route {
	return at("/api/connections/%s", connection).with(url.Values{"reason": {e.Explanation}})
}

type closeConnectionCommand struct {
	Connection string `arg:"" help:"Its pid or name, from list_connections."`
	explanation
}

func (c closeConnectionCommand) Run(ctx context.Context, s session) error {
	s.progress("Closing connection %s, reason: %s...", c.Connection, c.Explanation)
	return s.delete(ctx, c.closing(c.Connection))
}

type closeAllConnectionsCommand struct {
	explanation
	Global bool   `help:"In every virtual host."`
	Limit  uint32 `placeholder:"COUNT" help:"No more than this many."`
	Delay  uint32 `name:"per-connection-delay" placeholder:"MILLISECONDS" help:"Wait between them, so that they do not all come back at once."`
}

func (c closeAllConnectionsCommand) Run(ctx context.Context, s session) error {
	from, where := at("/api/vhosts/%s/connections", s.vhost), "vhost "+s.vhost
	if c.Global && s.vhostGiven {
		return usageError{errors.New("give either --global or --vhost")}
	} else if c.Global {
		from, where = at("/api/connections"), "every vhost"
	}
	s.progress("Closing all connections in %s, reason: %s...", where, c.Explanation)
	var connections []admin.Connection
	if err := s.get(ctx, from, &connections); err != nil {
		return err
	}
	if c.Limit > 0 {
		connections = connections[:min(len(connections), int(c.Limit))]
	}

	closed := 0
	for _, connection := range connections {
		if closed > 0 {
			select {
			case <-time.After(time.Duration(c.Delay) * time.Millisecond):
			case <-ctx.Done():
				return fmt.Errorf("interrupted after closing %d of %d connections", closed, len(connections))
			}
		}
		err := s.call(ctx, http.MethodDelete, c.closing(connection.PID), nil, nil)
		if refusal, ok := errors.AsType[*control.Refusal](err); ok && refusal.Kind == string(admin.ErrNotFound) {
			continue // it has left by itself
		} else if err != nil {
			return fmt.Errorf("after closing %d of %d connections: %w", closed, len(connections), err)
		}
		closed++
	}
	return s.result(map[string]int{"closed": closed}, fmt.Sprintf("Closed %d connections\n", closed))
}

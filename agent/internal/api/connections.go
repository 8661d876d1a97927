package api

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/listing"
	"github.com/warrenmq/warren/broker/admin"
)

func addConnectionRoutes(t routes) {
	for what, serve := range map[string]route{
		"connections": owned(admin.Broker.Connections),
		"channels":    owned(admin.Broker.Channels),
	} {
		t.read("/api/"+what, gate.Management, serve)
		t.read("/api/vhosts/{name}/"+what, gate.Management, serve)
	}
	t.read("/api/consumers", gate.Management, list(admin.Broker.Consumers))
	t.read("/api/consumers/{vhost}", gate.Management, list(admin.Broker.Consumers))
	t.read("/api/connections/{name}", gate.Management, func(r request) (any, error) { return r.connection() })
	t.read("/api/channels/{name}", gate.Management, getChannel)
	// The mux refuses these two as routes of their own, since username/channels would match both.
	t.read("/api/connections/{name}/{part}", gate.Management, func(r request) (any, error) {
		switch {
		case r.name("name") == "username":
			return r.connectionsOf(r.name("part"), gate.Monitoring)
		case r.name("part") == "channels":
			return channelsOfConnection(r)
		}
		return nil, admin.ErrNotFound.Errorf("there is no route GET %.200s", r.URL.Path)
	})
	t.change("DELETE /api/connections/username/{user}", gate.Management, gate.Audited("close connections"), closeConnectionsOfUser)
	t.change("DELETE /api/connections/{name}", gate.Management, gate.Audited("close connection"), closeConnection)
}

// owned serves the connections or channels of the virtual host {name}, or of all. Without
// the monitoring tag a user sees only their own, and with it needs no permissions.
func owned[T any](fetch func(admin.Broker, context.Context, string) ([]T, error)) route {
	return func(r request) (any, error) {
		if r.caller.Is(gate.Monitoring) {
			return fetch(r.broker, r.ctx, r.name("name"))
		}
		if vhost := r.name("name"); vhost != "" && !r.caller.Sees(vhost) {
			return nil, r.caller.Deny("User not authorised to access virtual host %q", vhost)
		}
		rows, err := fetch(r.broker, r.ctx, r.name("name"))
		return slices.DeleteFunc(rows, func(row T) bool { return listing.Text(row, "user") != r.caller.User }), err
	}
}

// findOwned returns the connection or channel {name}, which without the monitoring tag must be the caller's own.
func findOwned[T any](r request, what string, rows []T, err error) (found T, _ error) {
	i := slices.IndexFunc(rows, func(row T) bool { return listing.Text(row, "name") == r.name("name") })
	switch {
	case err != nil:
		return found, err
	case i < 0:
		return found, admin.ErrNotFound.Errorf("no %s %q", what, r.name("name"))
	case !r.caller.Is(gate.Monitoring) && listing.Text(rows[i], "user") != r.caller.User:
		return found, r.caller.Deny("%q needs the monitoring tag to see another user's %s", r.caller.User, what)
	}
	return rows[i], nil
}

func (r request) connection() (admin.Connection, error) {
	all, err := r.broker.Connections(r.ctx, "")
	return findOwned(r, "connection", all, err)
}

func channelsOfConnection(r request) (any, error) {
	c, err := r.connection()
	if err != nil {
		return nil, err
	}
	all, err := r.broker.Channels(r.ctx, c.Vhost)
	return slices.DeleteFunc(all, func(ch admin.Channel) bool { return ch.Connection.PID != c.PID }), err
}

// consumerDetails is part of a single queue's or channel's answer.
type consumerDetails struct {
	Details []admin.Consumer `json:"consumer_details"`
}

func (r request) consumers(vhost string, count int, keep func(admin.Consumer) bool) (consumerDetails, error) {
	if count == 0 {
		return consumerDetails{[]admin.Consumer{}}, nil
	}
	all, err := r.broker.Consumers(r.ctx, vhost)
	return consumerDetails{slices.DeleteFunc(all, func(c admin.Consumer) bool { return !keep(c) })}, err
}

func getChannel(r request) (any, error) {
	all, err := r.broker.Channels(r.ctx, "")
	ch, err := findOwned(r, "channel", all, err)
	if err != nil {
		return nil, err
	}
	details, err := r.consumers(ch.Vhost, ch.ConsumerCount, func(c admin.Consumer) bool { return c.Channel.PID == ch.PID })
	return struct {
		admin.Channel
		consumerDetails
	}{ch, details}, err
}

// connectionsOf needs a level of access for any user but the caller.
func (r request) connectionsOf(user string, forOthers gate.Access) ([]admin.Connection, error) {
	if user != r.caller.User && !r.caller.Is(forOthers) {
		return nil, r.caller.Deny("%q may do that only with their own connections; see agentctl set_user_tags", r.caller.User)
	}
	all, err := r.broker.Connections(r.ctx, "")
	return slices.DeleteFunc(all, func(c admin.Connection) bool { return c.User != user }), err
}

func (r request) closingReason() string {
	return cmp.Or(r.Header.Get("X-Reason"), r.URL.Query().Get("reason"), "Closed via management plugin")
}

func closeConnectionsOfUser(r request) (any, error) {
	connections, err := r.connectionsOf(r.name("user"), gate.Administrator)
	for _, c := range connections {
		if err := r.broker.CloseConnection(r.ctx, c.PID, r.closingReason()); err != nil && !errors.Is(err, admin.ErrNotFound) {
			return nil, err
		}
	}
	return nil, err
}

func closeConnection(r request) (any, error) {
	name := r.name("name")
	if !r.caller.Is(gate.Administrator) {
		all, err := r.broker.Connections(r.ctx, "")
		if err != nil {
			return nil, err
		}
		own := slices.IndexFunc(all, func(c admin.Connection) bool { return c.User == r.caller.User && (c.Name == name || c.PID == name) })
		if own < 0 {
			return nil, r.caller.Deny("%q has no connection %q, and only an administrator may close those of others", r.caller.User, name)
		}
		name = all[own].PID
	}
	return nil, r.broker.CloseConnection(r.ctx, name, r.closingReason())
}

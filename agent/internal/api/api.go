// Package api has a broker's operations under the routes and JSON shapes of RabbitMQ's
// management API. The gate checks logins and tags, and this package what a user sees of a list.
//
// Start at [AddRoutes]. Each kind of object has a file, which begins with its routes.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/listing"
	"github.com/warrenmq/warren/broker/admin"
)

// route returns the body of its answer, or nil for none.
type route func(request) (any, error)

type request struct {
	*http.Request
	ctx         context.Context
	caller      gate.Caller
	broker      admin.Broker
	mirroring   admin.Mirroring
	links       admin.Links
	clusterName func() string
}

// Service is the active node's broker.
type Service interface {
	Admin() admin.Broker
	Mirroring() admin.Mirroring
	Links() admin.Links
	ClusterName() string
}

// routes adds to the table what the active's broker serves.
type routes struct {
	table   gate.Table
	active  func() (Service, error)
	changed func()
}

// AddRoutes adds the operations of the broker that active returns. It calls changed after each that is no GET.
func AddRoutes(table gate.Table, active func() (Service, error), changed func()) {
	t := routes{table.OnActive(), active, changed}
	addVhostRoutes(t)
	addUserRoutes(t)
	addPermissionRoutes(t)
	addLimitRoutes(t)
	addPolicyRoutes(t)
	addParameterRoutes(t)
	addDefinitionsRoutes(t)
	addExchangeRoutes(t)
	addQueueRoutes(t)
	addBindingRoutes(t)
	addMessageRoutes(t)
	addConnectionRoutes(t)
	addLinkRoutes(t)
	addMirroringRoutes(t)
}

// read adds a GET. Its answer is filtered, sorted, paged and cut to columns as the query asks.
func (t routes) read(path string, access gate.Access, serve route) {
	t.add("GET "+path, access, gate.NoBody, gate.Unaudited, func(r request) (any, error) {
		answer, err := serve(r)
		if err != nil {
			return nil, err
		}
		return listing.Shape(r.URL.Query(), answer)
	})
}

// change adds a route with a small body.
func (t routes) change(pattern string, access gate.Access, audit gate.Audit, serve route) {
	t.add(pattern, access, gate.SmallBody, audit, serve)
}

func (t routes) add(pattern string, access gate.Access, body gate.BodyLimit, audit gate.Audit, serve route) {
	t.table.Add(pattern, access, body, audit, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			defer t.changed()
		}
		var answer any
		service, err := t.active()
		if err == nil {
			answer, err = serve(request{r, r.Context(), gate.CallerOf(r.Context()), service.Admin(), service.Mirroring(), service.Links(), service.ClusterName})
			err = gate.Explain(r, err)
		}
		respond(w, r, answer, err)
	})
}

// Decode reads a request's JSON over what into holds. An empty body changes nothing.
// It passes over unknown fields, which RabbitMQ's clients and the peers of a later release may send.
func Decode(r *http.Request, into any) error { return decode(json.NewDecoder(r.Body), into) }

// DecodeCommand is Decode for an operator's command. It refuses an unknown field, since a misspelt one would change what is done.
func DecodeCommand(r *http.Request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	return decode(decoder, into)
}

func decode(decoder *json.Decoder, into any) error {
	if err := decoder.Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return badBody(err)
	}
	return nil
}

func badBody(err error) error {
	return admin.ErrInvalid.Errorf("the body is not the JSON that this route takes: %v", err)
}

// name returns a wildcard of the route, or "" if it has none of that name.
func (r request) name(wildcard string) string { return gate.Name(r.Request, wildcard) }

func (r request) vhost() string { return r.name("vhost") }

func (r request) flag(name string) bool { return r.URL.Query().Get(name) == "true" }

// checkFlag is for one that guards against a loss, and so must not be misread as absent.
func (r request) checkFlag(name string) error {
	if query := r.URL.Query(); query.Has(name) && !r.flag(name) && query.Get(name) != "false" {
		return admin.ErrInvalid.Errorf("%s must be true or false", name)
	}
	return nil
}

// list serves what the route's virtual host holds, or what all those do that the caller sees.
func list[T any](fetch func(admin.Broker, context.Context, string) ([]T, error)) route {
	return func(r request) (any, error) {
		items, err := fetch(r.broker, r.ctx, r.vhost())
		return visible(r, items), err
	}
}

// visible keeps the rows whose "vhost" the caller sees. Only an administrator sees one that has none.
func visible[T any](r request, rows []T) []T {
	if r.caller.Is(gate.Administrator) {
		return rows
	}
	return slices.DeleteFunc(rows, func(row T) bool {
		return !r.caller.Sees(cmp.Or(listing.Text(row, "vhost"), listing.Text(row, "queue.vhost")))
	})
}

// one serves the item of a list that the route names.
func one[T any](what string, fetch func(admin.Broker, context.Context, string) ([]T, error), nameOf func(T) string) route {
	return func(r request) (any, error) {
		items, err := fetch(r.broker, r.ctx, r.vhost())
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if nameOf(item) == r.name("name") {
				return item, nil
			}
		}
		if r.vhost() != "" {
			return nil, admin.ErrNotFound.Errorf("no %s %q in vhost %q", what, r.name("name"), r.vhost())
		}
		return nil, admin.ErrNotFound.Errorf("no %s %q", what, r.name("name"))
	}
}

// client acts with the caller's permissions.
func (r request) client() admin.Client { return r.broker.As(r.caller.Actor()) }

// withBody refuses a query, since a misplaced dry_run would otherwise act.
func withBody[T any](serve func(request, T) (any, error)) route {
	return func(r request) (any, error) {
		if r.URL.RawQuery != "" {
			return nil, admin.ErrInvalid.Errorf("this route takes no query: its options belong in the body")
		}
		var body T
		if err := DecodeCommand(r.Request, &body); err != nil {
			return nil, err
		}
		return serve(r, body)
	}
}

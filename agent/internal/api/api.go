// Package api serves a broker's operations under the routes and JSON shapes of
// RabbitMQ's management API. It checks no login: that is for whoever listens.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
)

// unavailable is the kind of every failure that is not the request's fault.
const unavailable = "service_unavailable"

// route returns the body of its answer, or nil for none.
type route func(request) (any, error)

type request struct {
	*http.Request
	ctx       context.Context
	broker    admin.Broker
	mirroring admin.Mirroring
}

// Service is the active node's broker.
type Service interface {
	Admin() admin.Broker
	Mirroring() admin.Mirroring
}

// Handler serves the operations of the broker that active returns.
func Handler(active func() (Service, error)) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, serve route) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var answer any
			service, err := active()
			if err == nil {
				answer, err = serve(request{r, r.Context(), service.Admin(), service.Mirroring()})
				err = explain(r, err)
			}
			Answer(w, answer, err)
		})
	}
	addAccountRoutes(handle)
	addPolicyRoutes(handle)
	addLiveRoutes(handle)
	addMirroringRoutes(handle)
	handle("/", noRoute)

	// The mux takes a segment that decodes to "/" for a trailing slash, and drops
	// an empty one. So it is given the path still encoded, and never the latter.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = r.URL.EscapedPath(), ""
		if strings.Contains(r.URL.Path, "//") {
			Answer(w, nil, admin.ErrInvalid.Errorf(`a name in the path is empty; write the virtual host "/" as %%2F`))
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func noRoute(r request) (any, error) {
	return nil, admin.ErrNotFound.Errorf("there is no route %s %.200s", r.Method, r.URL.Path)
}

func explain(r *http.Request, err error) error {
	if _, definite := errors.AsType[*admin.Error](err); err == nil || definite {
		return err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("its copies did not confirm in time")
	}
	if r.Method == http.MethodGet {
		return fmt.Errorf("the active node cannot answer (%w); see agentctl status", err)
	}
	return fmt.Errorf("the active node could not finish (%w), and the change may still take effect; see agentctl status", err)
}

// Answer writes the error if there is one, and else the body, which may be nil.
func Answer(w http.ResponseWriter, body any, err error) {
	code := http.StatusOK
	if failure, definite := errors.AsType[*admin.Error](err); definite {
		code, body = statusOf(failure.Kind), failure
	} else if err != nil {
		code, body = http.StatusServiceUnavailable, control.Refusal{Kind: unavailable, Reason: err.Error()}
	} else if body == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		Answer(w, nil, fmt.Errorf("the answer cannot be written as JSON: %w", err))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write(encoded) // only a client that has left can fail this
}

func statusOf(kind admin.Kind) int {
	switch kind {
	case admin.ErrNotFound:
		return http.StatusNotFound
	case admin.ErrExists:
		return http.StatusConflict
	}
	return http.StatusBadRequest
}

// Decode reads a request's JSON over what into holds. An empty body changes nothing.
func Decode(r *http.Request, into any) error {
	if err := json.NewDecoder(r.Body).Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return badBody(err)
	}
	return nil
}

func badBody(err error) error {
	return admin.ErrInvalid.Errorf("the body is not the JSON that this route takes: %v", err)
}

// name returns a wildcard of the route, or "" if it has none of that name.
func (r request) name(wildcard string) string {
	name, _ := url.PathUnescape(r.PathValue(wildcard)) // which EscapedPath made
	return name
}

func (r request) vhost() string { return r.name("vhost") }

func (r request) flag(name string) bool { return r.URL.Query().Get(name) == "true" }

// checkFlag is for one that guards against a loss, and so must not be misread as absent.
func (r request) checkFlag(name string) error {
	if query := r.URL.Query(); query.Has(name) && !r.flag(name) && query.Get(name) != "false" {
		return admin.ErrInvalid.Errorf("%s must be true or false", name)
	}
	return nil
}

// list serves what the route's virtual host holds, or what they all do.
func list[T any](fetch func(admin.Broker, context.Context, string) ([]T, error)) route {
	return func(r request) (any, error) {
		items, err := fetch(r.broker, r.ctx, r.vhost())
		return append([]T{}, items...), err
	}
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

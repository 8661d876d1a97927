package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/control"
)

// session is all that one of rabbitmqctl's commands works with. They announce
// themselves in its words, since scripts count and match those lines.
type session struct {
	daemon
	output
	prompter
	login           remoteOptions
	vhost           string
	vhostGiven, yes bool
	timeout         time.Duration
}

// route is a path whose every %s stands for one of the names.
type route struct {
	pattern string
	names   []string
	query   url.Values
}

func at(pattern string, names ...string) route { return route{pattern: pattern, names: names} }

func (r route) with(query url.Values) route {
	r.query = query
	return r
}

func (r route) encode() (string, error) {
	if slices.Contains(r.names, "") {
		return "", usageError{errors.New("a name is empty")}
	}
	var escaped []any
	for _, name := range r.names {
		escaped = append(escaped, control.Escape(name))
	}
	path := fmt.Sprintf(r.pattern, escaped...)
	if len(r.query) > 0 {
		path += "?" + r.query.Encode()
	}
	return path, nil
}

func (s session) call(ctx context.Context, method string, to route, body, answer any) error {
	path, err := to.encode()
	if err != nil {
		return err
	}
	return s.callPath(ctx, method, path, body, answer)
}

func (s session) callPath(ctx context.Context, method, path string, body, answer any) error {
	return s.request(ctx, method != http.MethodGet, func(ctx context.Context, client *control.Client) error {
		return client.Call(ctx, method, path, body, answer)
	})
}

// request makes one call to the daemon, within the time-out.
func (s session) request(ctx context.Context, changes bool, send func(context.Context, *control.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	stopWaiting := s.showWaiting("Waiting for the answer")
	err := send(ctx, s.client)
	stopWaiting()
	if !changes {
		return s.explain(err, "see agentctl status")
	}
	return s.explain(err, "the change may still take effect, so see agentctl status")
}

func (s session) get(ctx context.Context, from route, answer any) error {
	return s.call(ctx, http.MethodGet, from, nil, answer)
}

// put and delete are whole commands, which have no result but success.
func (s session) put(ctx context.Context, to route, body any) error {
	return s.done(s.call(ctx, http.MethodPut, to, body, nil))
}

func (s session) delete(ctx context.Context, what route) error {
	return s.done(s.call(ctx, http.MethodDelete, what, nil, nil))
}

func (s session) done(err error) error {
	if err != nil {
		return err
	}
	return s.result(map[string]string{"result": "ok"}, "")
}

// approve returns nil only if the user wants the loss, which is a clause such as "deletes 3 messages".
func (s session) approve(ctx context.Context, loss string) error {
	if s.yes {
		return nil
	}
	return s.confirm(ctx, loss)
}

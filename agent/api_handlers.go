package agent

import (
	"context"
	"net/http"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/api"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

// handle serves an operator's command whose request is the body.
func handle[Request, Result any](command func(context.Context, Request) (Result, error)) http.HandlerFunc {
	return handleWith(decodeCommand[Request], command)
}

func handlePeer[Request, Result any](command func(context.Context, Request) (Result, error)) http.HandlerFunc {
	return handleWith(func(r *http.Request) (request Request, err error) {
		err = api.Decode(r, &request)
		return request, err
	}, command)
}

func handleWith[Request, Result any](decode func(*http.Request) (Request, error), command func(context.Context, Request) (Result, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, err := decode(r)
		if err != nil {
			gate.Answer(w, nil, err)
			return
		}
		result, err := command(r.Context(), request)
		answer(w, result, err)
	}
}

func decodeCommand[Request any](r *http.Request) (request Request, err error) {
	err = api.DecodeCommand(r, &request)
	return request, err
}

// decodeFailover needs a body, so that a stray POST moves nothing.
func decodeFailover(r *http.Request) (control.FailoverRequest, error) {
	request, err := decodeCommand[*control.FailoverRequest](r)
	switch {
	case err != nil:
		return control.FailoverRequest{}, err
	case request == nil:
		return control.FailoverRequest{}, admin.ErrInvalid.Errorf(`the body is missing; send {"to": "n2"}, or {} to let the active choose`)
	}
	return *request, nil
}

// decodeSwitch needs "on". Whoever leaves it out hardly means "off".
func decodeSwitch(r *http.Request) (control.Switch, error) {
	request, err := decodeCommand[struct {
		Node string `json:"node"`
		On   *bool  `json:"on"`
	}](r)
	switch {
	case err != nil:
		return control.Switch{}, err
	case request.On == nil:
		return control.Switch{}, admin.ErrInvalid.Errorf(`the body needs "on": true or "on": false`)
	}
	return control.Switch{Node: request.Node, On: *request.On}, nil
}

func answer(w http.ResponseWriter, result any, refusal error) {
	if refusal != nil {
		gate.Respond(w, http.StatusConflict, control.Refusal{Reason: refusal.Error()})
	} else {
		gate.Respond(w, http.StatusOK, result)
	}
}

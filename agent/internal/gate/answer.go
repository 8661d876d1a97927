package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
)

// unavailable is the kind of every failure that is not the request's fault.
const unavailable = "service_unavailable"

// refusal is a failure with a status of its own.
type refusal struct {
	status int
	body   control.Refusal
}

func (r *refusal) Error() string { return r.body.Reason }

func refuse(status int, kind, format string, args ...any) error {
	return &refusal{status, control.Refusal{Kind: kind, Reason: fmt.Sprintf(format, args...)}}
}

// Answer writes the error if there is one, and else the body, which may be nil.
func Answer(w http.ResponseWriter, body any, err error) {
	refused, hasStatus := errors.AsType[*refusal](err)
	failure, definite := errors.AsType[*admin.Error](err)
	switch {
	case hasStatus:
		Respond(w, refused.status, refused.body)
	case definite:
		Respond(w, statusOf(failure.Kind), failure)
	case err != nil:
		Respond(w, http.StatusServiceUnavailable, control.Refusal{Kind: unavailable, Reason: err.Error()})
	case body == nil:
		w.WriteHeader(http.StatusNoContent)
	default:
		Respond(w, http.StatusOK, body)
	}
}

// Respond writes JSON with any status.
func Respond(w http.ResponseWriter, status int, body any) {
	encoded, err := json.Marshal(body)
	if err != nil {
		Answer(w, nil, fmt.Errorf("the answer cannot be written as JSON: %w", err))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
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

// Explain says what a failure of the active means for the request.
func Explain(r *http.Request, err error) error {
	_, refused := errors.AsType[*refusal](err)
	if _, definite := errors.AsType[*admin.Error](err); err == nil || definite || refused {
		return err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("its copies did not confirm in time")
	}
	if reads(r) {
		return fmt.Errorf("the active node cannot answer (%w); see agentctl status", err)
	}
	return fmt.Errorf("the active node could not finish (%w), and the change may still take effect; see agentctl status", err)
}

func reads(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

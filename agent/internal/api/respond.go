package api

import (
	"errors"
	"net/http"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

// created is the answer 201, with the Location if there is one.
type created struct{ location string }

// notFound is RabbitMQ's answer, whose words some clients match, with Warren's explanation beside them.
type notFound struct {
	Kind   string `json:"error"`
	Reason string `json:"reason"`
	Detail string `json:"detail"`
}

// respond is [gate.Answer] with the outcomes that only the broker's routes have.
func respond(w http.ResponseWriter, r *http.Request, answer any, err error) {
	made, isNew := answer.(created)
	switch caller := gate.CallerOf(r.Context()); {
	case errors.Is(err, admin.ErrNotAuthorised):
		gate.Answer(w, nil, caller.Deny("%v", err))
	case errors.Is(err, admin.ErrNotFound) && caller.Via == control.ViaHTTP:
		gate.Respond(w, http.StatusNotFound, notFound{"Object Not Found", "Not Found", err.Error()})
	case err != nil || !isNew:
		gate.Answer(w, answer, err)
	default:
		if made.location != "" {
			w.Header().Set("Location", made.location)
		}
		w.WriteHeader(http.StatusCreated)
	}
}

func createdIf(isNew bool, err error) (any, error) {
	if err != nil || !isNew {
		return nil, err
	}
	return created{}, nil
}

// creating makes a PUT answer 201 if the GET of the same path would have found nothing.
func creating(get, put route) route {
	return func(r request) (any, error) {
		_, err := get(r)
		isNew := errors.Is(err, admin.ErrNotFound)
		if err == nil || isNew {
			_, err = put(r)
		}
		return createdIf(isNew, err)
	}
}

package api

import (
	"errors"
	"net/http"

	"github.com/warrenmq/warren/broker/admin"
)

// created is the answer 201, with the Location if there is one.
type created struct{ location string }

func (c created) write(w http.ResponseWriter) {
	if c.location != "" {
		w.Header().Set("Location", c.location)
	}
	w.WriteHeader(http.StatusCreated)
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

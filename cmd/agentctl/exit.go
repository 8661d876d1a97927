package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/warrenmq/warren/cmd/internal/render"
)

const (
	exitFailure  = 1
	exitUsage    = 2
	exitWarnings = 3
	// exitRefused is rabbitmqctl's. It must not be one that DRBD takes for an answer of drbd_fence_peer.
	exitRefused = 77
)

// usageError is a mistake on the command line that only the command itself can see.
type usageError struct{ error }

// warningsOnly is a result that is worth a look, and no failure.
type warningsOnly struct{ error }

// exitStatus is an outcome that a program, and not a person, waits for.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprint("exit status ", int(e)) }

// reportError prints err, if it is for a person, and returns the exit status.
func reportError(stderr io.Writer, err error) int {
	if err == nil {
		return 0
	}
	if status, silent := errors.AsType[exitStatus](err); silent {
		return int(status)
	}
	if _, misused := errors.AsType[usageError](err); misused {
		fmt.Fprintf(stderr, "agentctl: %s; see agentctl --help\n", render.Escape(err.Error()))
		return exitUsage
	}
	fmt.Fprintf(stderr, "agentctl: %s\n", render.Escape(err.Error()))
	if _, mild := errors.AsType[warningsOnly](err); mild {
		return exitWarnings
	}
	if isRefusedLogin(err) {
		return exitRefused
	}
	return exitFailure
}

package migrate

import (
	"errors"
	"slices"

	"github.com/warrenmq/warren/broker/internal/client"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// fatalError is an error that ends the whole run.
type fatalError string

func (f fatalError) Error() string { return string(f) }

const (
	errSourceIsWarren fatalError = "the source's AMQP port is a Warren's; if its address has moved, name a RabbitMQ node by its own"
	errOldWarren      fatalError = "this Warren cannot take migrated messages; upgrade every node"
	errLoginRefused   fatalError = "this run's own user was refused: either a newer run has taken over, or the AMQP port is not this cluster's; see --to"
)

func closedWith(err error, codes ...wire.Code) bool {
	closed, is := errors.AsType[*client.Closed](err)
	return is && slices.Contains(codes, closed.Code)
}

func isClosed(err error) bool {
	_, closed := errors.AsType[*client.Closed](err)
	return closed
}

// brokerError says which broker an error came from.
type brokerError struct {
	warren bool
	error
}

func (s brokerError) Unwrap() error { return s.error }

func (s brokerError) Error() string {
	if s.warren {
		return "Warren: " + s.error.Error()
	}
	return "RabbitMQ: " + s.error.Error()
}

func atSource(err error) error { return atBroker(false, err) }

func atWarren(err error) error { return atBroker(true, err) }

func atBroker(warren bool, err error) error {
	if _, placed := errors.AsType[brokerError](err); err == nil || placed {
		return err
	}
	return brokerError{warren, err}
}

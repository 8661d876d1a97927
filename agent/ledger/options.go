package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	maxWindow    = 1 << 16
	maxBodyBytes = 16 << 20
)

// Options describe a run. Only URLs is required.
type Options struct {
	// URLs are AMQP URLs, which each client tries in turn.
	URLs []string
	// Dial replaces net.Dialer's DialContext. It must return when ctx ends.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// Queue names a durable queue that nothing else uses. The default is a random name.
	Queue string
	// DeleteQueue makes Finish and Close delete it.
	DeleteQueue bool

	// Window is the most messages that may be unconfirmed: up to 65,536, by default 256.
	Window int
	// BodyBytes is the size of a message: from 28 bytes to 16 MiB, by default 256 bytes.
	BodyBytes int
	// Rate is the most new messages a second. Zero means no limit; a consumer that
	// cannot keep up then makes each Await take longer than the last.
	Rate int
	// HoldConsumer keeps the consumer away until Finish, so that the whole backlog
	// has to survive.
	HoldConsumer bool
	// Deduplicate has the queue drop what is published again.
	Deduplicate bool
}

func (o Options) withDefaults() Options {
	if o.Dial == nil {
		o.Dial = new(net.Dialer).DialContext
	}
	o.Queue = cmp.Or(o.Queue, "warren.ledger."+rand.Text())
	o.Window = cmp.Or(o.Window, 256)
	o.BodyBytes = cmp.Or(o.BodyBytes, 256)
	return o
}

func (o Options) check() error {
	for i, url := range o.URLs {
		// The parser's error is dropped because it quotes the password.
		if _, err := amqp.ParseURI(url); err != nil {
			return fmt.Errorf("AMQP URL %d is not valid; write it as amqp://USER:PASSWORD@HOST:PORT/, "+
				"with special characters percent-encoded", i+1)
		}
	}
	switch {
	case len(o.URLs) == 0:
		return errors.New("a run needs at least one AMQP URL")
	case o.Window < 1 || o.Window > maxWindow:
		return fmt.Errorf("the window is %d, and must be from 1 to %d", o.Window, maxWindow)
	case o.BodyBytes < minBodyBytes || o.BodyBytes > maxBodyBytes:
		return fmt.Errorf("the body size is %d, and must be from %d to %d bytes", o.BodyBytes, minBodyBytes, maxBodyBytes)
	case o.Rate < 0:
		return fmt.Errorf("the rate is %d, and must be zero or more", o.Rate)
	}
	return nil
}

package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/warrenmq/warren/broker/internal/client"
)

const (
	maxClients   = 10_000
	maxQueues    = 100_000
	maxBodyBytes = 128 << 20
	maxWindow    = 1 << 20
)

// Options describe a run. A zero count means none, and Defaults has the usual ones.
type Options struct {
	// URLs are amqp or amqps URLs. The latter may have the parameters cacertfile, certfile, keyfile and server_name_indication.
	// Several are nodes of one cluster. The clients take them in turn, and so do the declarations of the queues.
	URLs []string
	// Dial replaces net.Dialer's DialContext.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// Publishers and Consumers each have a connection. A publisher takes the queues
	// in turn, and a consumer consumes from all of them.
	Publishers, Consumers, Queues int
	// Queue is the name of the queue, or with a number after it, of each. They are
	// durable. The default is a random name, and only then are they deleted afterwards.
	Queue string
	// QueueType is their x-queue-type, if it is not empty.
	QueueType string
	// Deduplicate declares them to drop repeats, and gives each message a random message_id.
	Deduplicate bool
	// Fanout sends each message to every queue.
	Fanout bool
	// Dedicated gives each client only one of the queues, in turn, and connects it where that queue was declared.
	Dedicated bool

	// BodyBytes is the size of the messages, which are persistent. Under 16, deliveries are not timed.
	BodyBytes int
	// Window is the most messages that a publisher has unconfirmed.
	Window int
	// Rate is the most messages a second from each publisher. Zero is no limit. With one,
	// latencies count from when a message was due, so that a stall counts against all that it holds up.
	Rate int
	// Prefetch is each consumer's, for each queue. Zero is no limit.
	Prefetch int
	// AckEvery acknowledges so many messages at once. Zero consumes without acks.
	AckEvery int

	// The run ends after Warmup and Duration, or once so many Messages have been
	// confirmed and, if there are consumers, received. Nothing is measured during the Warmup.
	Warmup, Duration time.Duration
	Messages         int64

	// Progress, if it is set, is given a report on each second.
	Progress func(Report)
}

// Defaults are two publishers and two consumers on one queue, with messages of 1 KiB, for ten seconds.
func Defaults() Options {
	return Options{Publishers: 2, Consumers: 2, Queues: 1, BodyBytes: 1 << 10, Window: 500, Prefetch: 500, AckEvery: 1, Duration: 10 * time.Second}
}

func (o Options) check() error {
	for _, url := range o.URLs {
		if _, err := client.ParseURL(url); err != nil {
			return err
		}
	}
	switch {
	case o.Dedicated && o.Fanout:
		return errors.New("a publisher cannot both fan out and keep to one queue")
	case o.Dedicated && (o.Publishers%max(o.Queues, 1) != 0 || o.Consumers%max(o.Queues, 1) != 0):
		return fmt.Errorf("with one queue to a client, the numbers of publishers and of consumers must be multiples of the %d queues", o.Queues)
	case o.Publishers == 0 && o.Consumers == 0:
		return errors.New("a run needs a publisher or a consumer")
	case o.Duration <= 0 && o.Messages <= 0:
		return errors.New("a run needs a time or a count of messages")
	case o.Prefetch > 0 && o.AckEvery > o.Prefetch:
		return fmt.Errorf("a consumer with a prefetch of %d never has %d messages to acknowledge: lower the one or raise the other", o.Prefetch, o.AckEvery)
	}
	return cmp.Or(
		within("the number of URLs", len(o.URLs), 1, maxClients),
		within("the number of publishers", o.Publishers, 0, maxClients),
		within("the number of consumers", o.Consumers, 0, maxClients),
		within("the number of queues", o.Queues, 1, maxQueues),
		within("the length of the queue's name", len(o.Queue), 0, 240),
		within("the length of the queue's type", len(o.QueueType), 0, math.MaxUint8),
		within("the size of a message", o.BodyBytes, 0, maxBodyBytes),
		within("the confirm window", o.Window, 1, maxWindow),
		within("the rate", o.Rate, 0, 1e9),
		within("the prefetch", o.Prefetch, 0, math.MaxUint16),
		within("the number of messages to an ack", o.AckEvery, 0, math.MaxUint16),
		within("the warm-up", o.Warmup, 0, 24*time.Hour),
	)
}

func within[T int | time.Duration](what string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%s is %v, and must be from %v to %v", what, value, least, most)
	}
	return nil
}

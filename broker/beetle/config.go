package beetle

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"time"
)

// Config holds a client's settings. A zero value means the default.
type Config struct {
	// Servers are the AMQP URLs of independent brokers. A cluster counts as one.
	Servers []string
	// Draining are further brokers, which are read from but not published to.
	Draining []string
	// Queues are declared and bound on every server, by publishers and subscribers alike.
	Queues []Queue
	// Store is a URL such as redis://user:password@host:6379/4. The database is 4 if it names none.
	// Publishers need no store, nor do subscribers that give plain messages one attempt.
	Store string

	// Timeout (5 s) is how long a server or the store may take to connect or to answer.
	Timeout time.Duration
	// Patience (250 ms) is how long a redundant publish waits for a server before it does without it.
	Patience time.Duration
	// Reconnect (10 s) is how long a server that has failed is left alone.
	Reconnect time.Duration

	// TLS is for amqps:// and rediss:// URLs.
	TLS *tls.Config
	// Dial, if set, makes every connection.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Log defaults to slog.Default.
	Log *slog.Logger
}

func (c Config) resolve() (Config, error) {
	if min(c.Timeout, c.Patience, c.Reconnect) < 0 {
		return c, errors.New("Config.Timeout, Patience or Reconnect is negative: use 0 for the default")
	}
	c.Timeout = cmp.Or(c.Timeout, 5*time.Second)
	c.Patience = cmp.Or(c.Patience, 250*time.Millisecond)
	c.Reconnect = cmp.Or(c.Reconnect, 10*time.Second)
	c.Log = cmp.Or(c.Log, slog.Default())
	if c.Dial == nil {
		c.Dial = new(net.Dialer).DialContext
	}
	var err error
	c.Queues, err = resolveQueues(c.Queues, c.Store)
	return c, err
}

package beetle

import (
	"context"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// connection keeps the socket at hand, since closing that is the only way to interrupt amqp091-go.
type connection struct {
	*amqp.Connection
	socket  net.Conn
	timeout time.Duration
}

// connect logs in and calls prepare, within the time-out.
func connect(ctx context.Context, url string, cfg *Config, prepare func(*amqp.Channel) error) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, cfg.Timeout)
	defer cancel()
	c := &connection{timeout: cfg.Timeout}
	keep := func() bool { return true }
	var err error
	c.Connection, err = amqp.DialConfig(url, amqp.Config{
		TLSClientConfig: cfg.TLS.Clone(), // it is given the server's name
		Dial: func(network, address string) (_ net.Conn, err error) {
			if c.socket, err = cfg.Dial(ctx, network, address); err == nil {
				keep = context.AfterFunc(ctx, c.closeSocket)
			}
			return c.socket, err
		},
	})
	if err != nil {
		return nil, orTimeout(ctx, err)
	}
	channel, err := c.Channel()
	if err == nil {
		err = prepare(channel)
	}
	if err != nil || !keep() {
		c.closeSocket()
		return nil, orTimeout(ctx, err)
	}
	return c, nil
}

// orTimeout names the cause of an error that came of closing the socket.
func orTimeout(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errTimeout
	}
	return err
}

func (c *connection) closeSocket() { _ = c.socket.Close() }

// close reports whether the server has seen it.
func (c *connection) close() bool {
	defer time.AfterFunc(c.timeout, c.closeSocket).Stop()
	return c.Close() == nil
}

// sleep reports whether the whole time has passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

package migrate

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/internal/client"
	"github.com/warrenmq/warren/broker/internal/wire"
)

const (
	product        = "Warren migrate"
	connectTimeout = 10 * time.Second
)

func connect(ctx context.Context, dialer client.Dialer, uri amqp.URI, vhost string) (*client.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	uri.Vhost = vhost
	return dialer.Connect(ctx, uri)
}

func hangUp(c *client.Conn) {
	if c != nil {
		_ = c.Close() // what is unacknowledged goes back either way
		_ = c.Socket.Close()
	}
}

// connectSource checks each time, since a floating address may move to Warren during a run, and a queue would be drained into itself.
func (d *drain) connectSource(ctx context.Context, vhost string) (*client.Conn, error) {
	c, err := connect(ctx, client.Dialer{Product: product, Timeout: d.Timeout}, d.config.Source, vhost)
	if err == nil && c.Capabilities[wire.InjectCapability] == true {
		hangUp(c)
		return nil, errSourceIsWarren
	}
	return c, atSource(err)
}

// connectWarren starts with the node that answered last.
func (d *drain) connectWarren(ctx context.Context, vhost string) (c *client.Conn, err error) {
	first := int(d.lastNode.Load())
	for i := range d.Nodes {
		turn := (first + i) % len(d.Nodes)
		uri := d.Nodes[turn]
		uri.Username, uri.Password = d.login.user, d.login.password
		c, err = connect(ctx, client.Dialer{Product: product, Timeout: d.Timeout, Dial: d.Dial}, uri, vhost)
		switch {
		case err == nil && c.Capabilities[wire.InjectCapability] != true:
			hangUp(c)
			return nil, errOldWarren
		case err == nil:
			d.lastNode.Store(int32(turn))
			return c, nil
		case closedWith(err, wire.AccessRefused):
			return nil, errLoginRefused
		}
	}
	return nil, atWarren(err)
}

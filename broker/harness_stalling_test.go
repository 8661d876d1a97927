package broker_test

import (
	"net"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

// stallingConn stops reading once it has read a good deal more than a handshake.
type stallingConn struct {
	net.Conn
	read    atomic.Int64
	resumed chan struct{}
}

func (c *stallingConn) Read(p []byte) (int, error) {
	if c.read.Load() > 16<<10 {
		<-c.resumed
	}
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, err
}

func (n *node) stallingClient() (c client, resume func()) {
	socket := &stallingConn{Conn: must(net.Dial("tcp", n.address)), resumed: make(chan struct{})}
	connection := must(amqp.DialConfig(n.uri(), amqp.Config{Dial: func(string, string) (net.Conn, error) { return socket, nil }}))
	resume = sync.OnceFunc(func() { close(socket.resumed) })
	n.t.Cleanup(func() { resume(); _ = socket.Close() })
	return client{must(connection.Channel()), n.t, connection}, resume
}

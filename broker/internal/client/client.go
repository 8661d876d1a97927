// Package client is a bare AMQP client on Warren's own codec, for tools that must be quick or leave properties as bytes.
package client

import (
	"cmp"
	"fmt"
	"net"
	"time"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// Channel is the number of a connection's only channel.
const Channel = 1

// Conn is a connection with one channel, and no heartbeats.
type Conn struct {
	Socket   net.Conn
	Out      wire.Encoder
	FrameMax int
	// Capabilities are the broker's.
	Capabilities wire.Table
	// BeforeRead, if it is set, is called whenever the frames so far are used up.
	BeforeRead func() error

	frames  *wire.Reader
	decoder wire.Decoder
	timeout time.Duration
}

// Closed is the broker's closing of the connection or the channel.
type Closed struct {
	Code       wire.Code
	what, text string
}

func (c *Closed) Error() string {
	return fmt.Sprintf("the broker closed the %s: %d %s", c.what, c.Code, c.text)
}

// Read is for the frame reader.
func (c *Conn) Read(p []byte) (int, error) {
	if c.BeforeRead != nil {
		if err := c.BeforeRead(); err != nil {
			return 0, err
		}
	}
	return c.Socket.Read(p)
}

// Flush sends what is in Out.
func (c *Conn) Flush() error { return c.Out.Flush(c.Socket) }

// Extend gives reads and writes the dialer's time-out, from now.
func (c *Conn) Extend() error { return c.Socket.SetDeadline(time.Now().Add(c.timeout)) }

// Next returns a frame, and its method if it is one. It makes an error of the broker's closing anything.
// It may be called again after a read has timed out.
func (c *Conn) Next() (wire.Frame, wire.Method, error) {
	frame, err := c.frames.Next()
	if err != nil || frame.Type != wire.FrameMethod {
		return frame, nil, err
	}
	method, malformed := c.decoder.Method(frame.Payload)
	if malformed != nil {
		return frame, nil, malformed
	}
	switch m := method.(type) {
	case *wire.ConnectionClose:
		err = &Closed{m.ReplyCode, "connection", m.ReplyText}
	case *wire.ChannelClose:
		err = &Closed{m.ReplyCode, "channel", m.ReplyText}
	case *wire.BasicCancel:
		err = fmt.Errorf("the broker cancelled the consumer of %q", m.ConsumerTag)
	}
	return frame, method, err
}

// Await flushes, and passes over all that comes before an M.
func Await[M wire.Method](c *Conn) (wanted M, err error) {
	err = cmp.Or(c.Extend(), c.Flush())
	for found := false; err == nil && !found; {
		var method wire.Method
		_, method, err = c.Next()
		wanted, found = method.(M)
	}
	return wanted, cmp.Or(err, c.Socket.SetDeadline(time.Time{}))
}

// Call sends m on the channel, and awaits an M.
func Call[M wire.Method](c *Conn, m wire.Method) error {
	c.Out.Method(Channel, m)
	_, err := Await[M](c)
	return err
}

// Close returns once the broker has dealt with all that was sent. It leaves the socket open.
func (c *Conn) Close() error {
	c.BeforeRead = nil
	c.Out.Method(0, &wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
	_, err := Await[*wire.ConnectionCloseOk](c)
	return err
}

package differential

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/test/compat/internal/frames"
)

// probeChannel is beyond the channels that steps can name.
const probeChannel = 10

// echo passes through a channel and changes nothing, and no step gets the same answer.
var echo = frames.Method{Name: "access.request"}

// connection reads only while it waits for an answer.
type connection struct {
	conn     *frames.Conn // nil once closed
	channels map[uint16]*channel
	// heard is told of each method but the answers to channel.open and echo.
	heard func(number uint16, c *channel, m frames.Method)
}

// channel opens the channel if need be.
func (c *connection) channel(number uint16) (*channel, error) {
	if ch := c.channels[number]; ch != nil {
		return ch, nil
	}
	ch := new(channel)
	c.channels[number] = ch
	return ch, c.call(number, "channel.open-ok", frames.Method{Name: "channel.open"})
}

// perform sends a method, and returns once the channel has dealt with it.
func (c *connection) perform(number uint16, m frames.Method) error {
	switch m.Name {
	case "socket.close":
		return c.drop()
	case "connection.close":
		return c.call(0, "connection.close-ok", m)
	case "channel.close", "tx.commit": // nothing may follow these unanswered
		return c.call(number, m.Name+"-ok", m)
	default:
		return c.call(number, "access.request-ok", m, echo)
	}
}

// flush reads all that the broker's channels have sent so far.
func (c *connection) flush() error {
	for _, number := range slices.Sorted(maps.Keys(c.channels)) {
		if c.channels[number] != nil && number != probeChannel {
			if err := c.call(number, "access.request-ok", echo); err != nil {
				return err
			}
		}
	}
	return nil
}

// call sends, and reads until the answer comes or the channel is closed.
func (c *connection) call(number uint16, answer string, methods ...frames.Method) error {
	if err := c.conn.Send(number, methods...); err != nil {
		return err
	}
	for c.conn != nil && (number == 0 || c.channels[number] != nil) {
		from, m, err := c.conn.Receive()
		if err == nil {
			err = c.handle(from, m)
		}
		if err != nil || from == number && m.Name == answer {
			return err
		}
	}
	return nil
}

func (c *connection) handle(number uint16, m frames.Method) error {
	if m.Name == "channel.open-ok" || m.Name == "access.request-ok" {
		return nil
	}
	c.heard(number, c.channels[number], m)
	switch m.Name {
	case "channel.close":
		delete(c.channels, number)
		return c.conn.Send(number, frames.Method{Name: "channel.close-ok"})
	case "channel.close-ok":
		delete(c.channels, number)
	case "connection.close":
		_ = c.conn.Send(0, frames.Method{Name: "connection.close-ok"}) // the broker need not wait for it
		return c.drop()
	case "connection.close-ok":
		return c.drop()
	}
	return nil
}

func (c *connection) drop() error {
	if c.conn == nil {
		return nil
	}
	conn := c.conn
	c.conn = nil
	clear(c.channels)
	return conn.Close()
}

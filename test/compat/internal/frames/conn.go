package frames

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	methodFrame = 1
	headerFrame = 2
	bodyFrame   = 3
	frameEnd    = 0xCE
	basicClass  = 60

	// frameMaxBytes is the protocol's minimum, so that modest bodies span frames.
	frameMaxBytes      = 4096
	frameOverheadBytes = 8

	// patience bounds each read and write.
	patience = 30 * time.Second
)

// ErrRefused means that the broker answered the handshake with some other method than the next.
var ErrRefused = errors.New("refused")

// Conn is a connection without heartbeats, for one goroutine.
type Conn struct {
	socket net.Conn
	reader *bufio.Reader
}

// Open logs in to the default virtual host. It closes the socket if it fails.
func Open(socket net.Conn, user, password string) (_ *Conn, err error) {
	defer func() {
		if err != nil {
			socket.Close()
		}
	}()
	c := &Conn{socket, bufio.NewReader(socket)}
	if _, err := io.WriteString(socket, "AMQP\x00\x00\x09\x01"); err != nil {
		return nil, err
	}
	capabilities := Table{"consumer_cancel_notify": true, "authentication_failure_close": true}
	for _, turn := range []struct {
		expect  string
		answers []Method
	}{
		{"connection.start", []Method{{"connection.start-ok", Table{
			"client-properties": Table{"capabilities": capabilities},
			"mechanism":         "PLAIN", "response": "\x00" + user + "\x00" + password, "locale": "en_US",
		}}}},
		{"connection.tune", []Method{
			{"connection.tune-ok", Table{"channel-max": int64(2047), "frame-max": int64(frameMaxBytes)}},
			{"connection.open", Table{"virtual-host": "/"}},
		}},
		{"connection.open-ok", nil},
	} {
		_, got, err := c.Receive()
		if err != nil {
			return nil, fmt.Errorf("wait for %s: %w", turn.expect, err)
		}
		if got.Name != turn.expect {
			return nil, fmt.Errorf("%w: got %s in place of %s", ErrRefused, got, turn.expect)
		}
		if err := c.Send(0, turn.answers...); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Close closes the socket, with no goodbye.
func (c *Conn) Close() error { return c.socket.Close() }

// Send writes methods and their content at once.
func (c *Conn) Send(channel uint16, methods ...Method) error {
	var e encoder
	for _, m := range methods {
		if e.method(channel, m); e.err != nil {
			return fmt.Errorf("encode %s: %w", m, e.err)
		}
	}
	if err := c.socket.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := e.WriteTo(c.socket)
	return err
}

// Receive reads the next method and its content.
func (c *Conn) Receive() (uint16, Method, error) {
	channel, payload, err := c.frame(methodFrame)
	if err != nil {
		return 0, Method{}, err
	}
	m := payload.method()
	if err = payload.finish(); err == nil && hasContent(m.Name) {
		err = c.content(m.Fields)
	}
	return channel, m, err
}

func (c *Conn) content(into Table) error {
	_, header, err := c.frame(headerFrame)
	if err != nil {
		return err
	}
	size, properties := header.contentHeader()
	var body []byte
	for len(body) < size {
		_, part, err := c.frame(bodyFrame)
		if err != nil {
			return err
		}
		body = append(body, part.rest...)
	}
	into["body"] = string(body)
	if len(properties) > 0 {
		into["properties"] = properties
	}
	return header.finish()
}

func (c *Conn) frame(kind byte) (uint16, *decoder, error) {
	if err := c.socket.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return 0, nil, err
	}
	var head struct {
		Kind    byte
		Channel uint16
		Size    uint32
	}
	if err := binary.Read(c.reader, binary.BigEndian, &head); err != nil {
		return 0, nil, err
	}
	if head.Kind != kind || head.Size > frameMaxBytes-frameOverheadBytes {
		return 0, nil, fmt.Errorf("got the frame %+v in place of one of type %d", head, kind)
	}
	payload := make([]byte, head.Size+1)
	if _, err := io.ReadFull(c.reader, payload); err != nil {
		return 0, nil, err
	}
	if end := payload[head.Size]; end != frameEnd {
		return 0, nil, fmt.Errorf("a frame ends in %#x", end)
	}
	return head.Channel, &decoder{rest: payload[:head.Size]}, nil
}

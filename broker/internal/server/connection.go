package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/wire"
)

const (
	// closeTimeout is how long a client has to answer the server's connection.close.
	closeTimeout = 3 * time.Second
	// farewellTimeout bounds the write that tells a client that the server is going.
	farewellTimeout = 10 * time.Millisecond
)

var errClosedByClient = errors.New("closed by the client")

type connection struct {
	server *Server
	socket net.Conn
	life   context.Context
	end    context.CancelCauseFunc

	frames  *wire.Reader
	decoder wire.Decoder
	// silence is how long a read may take. Zero leaves the deadline as it is.
	silence time.Duration

	// Set by the handshake.
	session   *engine.Session
	frameMax  int
	heartbeat time.Duration

	torn bool // a write stopped partway, so no frame can follow
}

func (s *Server) serve(socket net.Conn) {
	defer socket.Close()
	c := &connection{server: s, socket: socket}
	c.frames = wire.NewReader(c, maxFrameBytes)
	c.life, c.end = context.WithCancelCause(s.life)
	_ = socket.SetDeadline(time.Now().Add(handshakeTimeout))
	interrupted := make(chan struct{})
	context.AfterFunc(c.life, func() {
		_ = socket.SetDeadline(time.Unix(1, 0))
		close(interrupted)
	})

	c.end(c.run())
	<-interrupted
	if c.session != nil {
		c.session.Release()
	}
	cause := context.Cause(c.life)
	if forced, ok := errors.AsType[*wire.Exception](cause); ok && forced.Code == wire.ConnectionForced {
		if c.session != nil && !c.torn {
			_ = socket.SetWriteDeadline(time.Now().Add(farewellTimeout))
			_ = c.send(forced.ConnectionClose())
		}
	} else if !errors.Is(cause, errClosedByClient) && (c.session != nil || !errors.Is(cause, io.EOF)) { // not a port check
		s.log.Info("a client connection ended", "client", socket.RemoteAddr(), "reason", cause)
	}
}

func (c *connection) run() error {
	if err := c.handshake(); err != nil {
		return err
	}
	_ = c.socket.SetDeadline(time.Time{})
	c.silence = 2 * c.heartbeat

	var writing sync.WaitGroup
	writing.Go(func() { c.end((&writer{connection: c}).run()) })
	defer writing.Wait()
	err := c.readFrames()
	if exception, ok := errors.AsType[*wire.Exception](err); ok && c.life.Err() == nil {
		c.session.Abort(exception)
		c.awaitCloseOk(exception)
	}
	c.end(err)
	return err
}

// Read is the frame reader's source, and so the moment before blocking.
func (c *connection) Read(p []byte) (int, error) {
	if c.session != nil {
		c.session.Pause(c.life)
	}
	if c.silence > 0 {
		_ = c.socket.SetReadDeadline(time.Now().Add(c.silence))
	}
	if c.life.Err() != nil { // checked last: a new deadline may have undone the interruption
		return 0, context.Cause(c.life)
	}
	n, err := c.socket.Read(p)
	if c.silence > 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("missed heartbeats: nothing came for %v", c.silence)
	}
	return n, err
}

// Write notes whether the stream still ends with a whole frame.
func (c *connection) Write(frames []byte) (int, error) {
	if c.life.Err() != nil {
		return 0, context.Cause(c.life)
	}
	n, err := c.socket.Write(frames)
	c.torn = 0 < n && n < len(frames)
	return n, err
}

// send writes one method of the connection's own, while no writer runs.
func (c *connection) send(m wire.Method) error {
	var frames wire.Encoder
	frames.Method(0, m)
	return frames.Flush(c.socket)
}

func (c *connection) readFrames() error {
	for {
		frame, err := c.frames.Next()
		if err != nil {
			return err
		}
		var m wire.Method
		var exception *wire.Exception
		switch frame.Type {
		case wire.FrameHeartbeat:
			if frame.Channel != 0 {
				exception = wire.Errorf(wire.UnexpectedFrame, "heartbeat on channel %d", frame.Channel)
			}
		case wire.FrameMethod:
			if m, exception = c.decoder.Method(frame.Payload); exception != nil {
				break
			}
			if frame.Channel == 0 {
				return c.lastMethod(m)
			}
			exception = c.session.Method(c.life, frame.Channel, m)
		default:
			exception = c.session.Content(frame)
		}
		if exception != nil {
			return exception
		}
	}
}

// lastMethod handles a method on channel 0: each ends the connection, one way or another.
func (c *connection) lastMethod(m wire.Method) error {
	id := wire.IDOf(m)
	switch m.(type) {
	case *wire.ConnectionClose:
		c.session.Close()
		_, _ = io.Copy(io.Discard, c) // until the writer has sent close-ok, or the client goes
		return errClosedByClient
	case *wire.ConnectionUpdateSecret:
		return &wire.Exception{Code: wire.NotImplemented, Detail: "this version of Warren does not support " + id.String(), Cause: id}
	default:
		return &wire.Exception{Code: wire.CommandInvalid, Detail: fmt.Sprintf("unexpected method '%v' on channel 0", id), Cause: id}
	}
}

// awaitCloseOk reads on after the server's connection.close, since closing a
// socket with unread data resets it and may cost the client the reason.
func (c *connection) awaitCloseOk(reason error) {
	defer time.AfterFunc(closeTimeout, func() { c.end(reason) }).Stop()
	for {
		frame, err := c.frames.Next()
		if err != nil {
			_, _ = io.Copy(io.Discard, c)
			return
		}
		if frame.Type == wire.FrameMethod && frame.Channel == 0 {
			switch m, _ := c.decoder.Method(frame.Payload); m.(type) {
			case *wire.ConnectionCloseOk, *wire.ConnectionClose:
				return
			}
		}
	}
}

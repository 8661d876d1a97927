package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/warrenmq/warren/broker/admin"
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

	leaveLobby func()
	openBy     time.Time // the handshake's deadline

	frames  *wire.Reader
	decoder wire.Decoder
	// silence is how long a read may take. Zero leaves the deadline as it is.
	silence time.Duration

	// Set by the handshake.
	session   *engine.Session
	frameMax  int
	heartbeat time.Duration
	facts     admin.Connection

	received, sent atomic.Uint64 // bytes
	probe          chan struct{} // asks the writer for a heartbeat
	guest          bool          // another front is at the other end, which holds its own publishers back
	torn           bool          // a write stopped partway, so no frame can follow
}

func (s *Server) newConnection(socket net.Conn) *connection {
	c := &connection{server: s, socket: socket, probe: make(chan struct{}, 1)}
	c.frames = wire.NewReader(c, maxHandshakeFrameBytes)
	c.life, c.end = context.WithCancelCause(s.life)
	return c
}

func (c *connection) serve() {
	s, socket := c.server, c.socket
	defer c.leaveLobby()
	defer hangUp(socket)
	c.openBy = time.Now().Add(s.settings.HandshakeTimeout)
	_ = socket.SetDeadline(c.openBy)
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
	if c.session != nil && !fromMonitor(socket) {
		defer s.sessions.Add(-1) // it has a descriptor for as long as it lingers
	}
	cause := context.Cause(c.life)
	if forced, ok := errors.AsType[*wire.Exception](cause); ok && forced.Code == wire.ConnectionForced {
		c.sayFarewell(forced)
	} else if errors.Is(cause, errClosedByClient) {
		c.linger()
	} else if !c.wasPortCheck(cause) {
		s.log.Info("a client connection ended", "client", socket.RemoteAddr(), "reason", cause)
	}
}

// wasPortCheck counts a reset too, since that is how HAProxy ends its checks.
func (c *connection) wasPortCheck(cause error) bool {
	return c.session == nil && (errors.Is(cause, io.EOF) || errors.Is(cause, syscall.ECONNRESET) && c.received.Load() == 0)
}

// linger leaves it to a client that has had its close-ok to hang up first. A
// reset would fail what it is still writing, and might cost it the close-ok.
func (c *connection) linger() {
	if c.session != nil {
		defer c.allowTimeToClose()()
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

// allowTimeToClose keeps the socket usable for closeTimeout, unless the server closes first.
func (c *connection) allowTimeToClose() (stop func() bool) {
	_ = c.socket.SetDeadline(time.Now().Add(closeTimeout))
	return context.AfterFunc(c.server.life, func() { _ = c.socket.SetDeadline(time.Unix(1, 0)) })
}

// sayFarewell tells a client why it is being closed. Unless the whole server is
// going, it has time to hear: closing a socket with unread data resets it.
func (c *connection) sayFarewell(why *wire.Exception) {
	if c.session == nil || c.torn {
		return
	}
	server := c.server.life
	if server.Err() != nil {
		_ = c.socket.SetWriteDeadline(time.Now().Add(farewellTimeout))
		_ = c.send(why.ConnectionClose())
		return
	}
	c.server.log.Info("closing a client connection", "client", c.socket.RemoteAddr(), "reason", why)
	defer c.allowTimeToClose()()
	if c.send(why.ConnectionClose()) == nil {
		c.session, c.silence, c.life = nil, 0, server
		c.awaitCloseOk(why)
	}
}

func (c *connection) run() error {
	if err := c.handshake(); errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("the handshake took more than %v", c.server.settings.HandshakeTimeout)
	} else if err != nil {
		return err
	}
	c.leaveLobby()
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
	c.received.Add(uint64(n))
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
	c.sent.Add(uint64(n))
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
	for c.server.life.Err() == nil { // one read may bring minutes of slow permission checks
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
			switch _, renews := m.(*wire.ConnectionUpdateSecret); {
			case frame.Channel != 0:
				exception = c.session.Method(c.life, frame.Channel, m)
			case renews: // a password does not expire, so there is nothing to renew
				c.session.Tell(&wire.ConnectionUpdateSecretOk{})
			default:
				return c.lastMethod(m)
			}
		default:
			if alarm := c.server.engine.Alarm(); alarm != nil && !c.guest {
				if err := c.waitOut(alarm); err != nil {
					return err
				}
			}
			exception = c.session.Content(frame)
		}
		if exception != nil {
			return exception
		}
	}
	return context.Cause(c.server.life)
}

// lastMethod handles a method on channel 0 that ends the connection, one way or another.
func (c *connection) lastMethod(m wire.Method) error {
	id := wire.IDOf(m)
	switch m.(type) {
	case *wire.ConnectionClose:
		c.session.Close(c.life)
		_, _ = io.Copy(io.Discard, c) // until the writer has sent close-ok, or the client goes
		return errClosedByClient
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

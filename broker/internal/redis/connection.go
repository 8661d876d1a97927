package redis

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/warrenmq/warren/broker/internal/keyspace"
	"github.com/warrenmq/warren/replicate"
)

const (
	// replyTimeout is how long replies may wait for the commit and for their client. Most clients have given up long before.
	replyTimeout = 30 * time.Second
	// lingerTime lets a client read why it is closed: closing a socket with unread data resets it.
	lingerTime = time.Second
	// maxUnsentBytes of replies are sent before more of a pipeline is run.
	maxUnsentBytes = 64 << 10
)

// Authenticator checks a connection's logins.
type Authenticator interface {
	// LogIn returns a context that ends when the user is deleted. An error other than ErrLogin is told to the client, and closes it.
	LogIn(user, password string) (context.Context, error)
}

// ErrLogin says no more than that a login is refused.
var ErrLogin error = refusal("WRONGPASS invalid username-password pair or user is disabled.")

// finalReply is an error reply after which the connection is closed.
type finalReply struct{ error }

var (
	errQuit        = errors.New("the client has quit")
	errUserDeleted = errors.New("its user is deleted")
	errTooSlow     = errors.New("its replies have waited too long, for a commit or for the client")
)

type connection struct {
	replies
	store         *Store
	socket        net.Conn
	authenticator Authenticator
	life          context.Context
	end           context.CancelCauseFunc
	// replyTimer runs while replies are owed.
	replyTimer *time.Timer

	id       int64
	name     string
	database uint8
	// unwatchUser is nil until it has logged in.
	unwatchUser func() bool

	// The unsent replies wait for due, or if the last of them wrote nothing, for a barrier.
	due                replicate.Mark
	needsBarrier, owes bool
}

// Serve answers a client until it goes or ctx ends, and returns nil if the client chose to go. The caller closes the socket.
func (s *Store) Serve(ctx context.Context, socket net.Conn, authenticator Authenticator) error {
	c := &connection{store: s, socket: socket, authenticator: authenticator, id: s.serials.Add(1)}
	c.life, c.end = context.WithCancelCause(ctx)
	c.replyTimer = time.AfterFunc(replyTimeout, func() { c.end(errTooSlow) })
	c.replyTimer.Stop()
	context.AfterFunc(c.life, func() { _ = socket.SetDeadline(time.Unix(1, 0)) })
	s.connections.Add(1)
	defer s.connections.Add(-1)

	err := c.run()
	c.close(err)
	if c.end(err); c.unwatchUser != nil {
		c.unwatchUser()
	}
	if err = context.Cause(c.life); errors.Is(err, io.EOF) || errors.Is(err, errQuit) || ctx.Err() != nil {
		return nil
	}
	return err
}

func (c *connection) run() error {
	requests := requestReader{in: bufio.NewReaderSize(c, readBufferBytes)}
	for c.life.Err() == nil {
		limit := limitBeforeAuth
		if c.unwatchUser != nil {
			limit = limitAfterAuth
		}
		words, err := requests.next(limit)
		if _, malformed := errors.AsType[protocolError](err); malformed {
			return finalReply{err}
		}
		if err == nil && len(words) > 0 {
			err = c.answer(words)
		}
		if err == nil && len(c.buf) >= maxUnsentBytes {
			err = c.flush()
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(c.life)
}

// answer returns an error only if the connection is to end.
func (c *connection) answer(words [][]byte) error {
	c.setOwing(true)
	c.store.commands.Add(1)
	start := len(c.buf)
	err := c.execute(words)
	if err != nil && !errors.Is(err, errQuit) {
		c.buf = c.buf[:start]
	}
	if _, refused := errors.AsType[refusal](err); refused {
		c.failure(err)
		return nil
	}
	return err
}

// transact runs a command that reads or writes the records.
func (c *connection) transact(work func(transaction) error) error {
	mark, err := c.store.transact(c.life, work)
	switch {
	case errors.Is(err, errHalted), errors.Is(err, errLoading):
	case mark == replicate.Mark{}:
		c.needsBarrier = true
	default: // its commit shows as much for the commands before it
		c.due, c.needsBarrier = mark, false
	}
	return err
}

func (c *connection) nameOf(key []byte) keyspace.Name { return keyspace.NameOf(c.database, key) }

// Read is the request reader's source, and so the moment before blocking.
func (c *connection) Read(p []byte) (int, error) {
	if err := c.flush(); err != nil {
		return 0, err
	}
	return c.socket.Read(p)
}

// flush sends the replies once they are sure to stand. After an error they are never sent.
func (c *connection) flush() (err error) {
	defer c.setOwing(false)
	unsent, values := c.buf, c.store.values.Load()
	if c.buf = c.buf[:0]; cap(c.buf) > keptBufferBytes {
		c.buf = nil
	}
	if len(unsent) == 0 {
		return nil
	}
	if c.needsBarrier {
		c.due = values.Barrier()
	}
	if c.due != (replicate.Mark{}) {
		if err := values.Await(c.life, c.due); err != nil {
			return err
		}
	}
	c.due, c.needsBarrier = replicate.Mark{}, false
	_, err = c.socket.Write(unsent)
	return err
}

func (c *connection) setOwing(owes bool) {
	if c.owes == owes {
		return
	}
	if c.owes = owes; owes {
		c.store.owing.Add(1)
		c.replyTimer.Reset(replyTimeout)
	} else {
		c.store.owing.Add(-1)
		c.replyTimer.Stop()
	}
}

func (c *connection) close(why error) {
	last, isTold := errors.AsType[finalReply](why)
	if isTold {
		c.setOwing(true)
		c.failure(last)
	}
	switch err := c.flush(); {
	case err != nil:
	case isTold:
		defer time.AfterFunc(lingerTime, func() { c.end(why) }).Stop()
		if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		_, _ = io.Copy(io.Discard, c.socket)
	case errors.Is(why, errHalted): // told now, the client would look for a successor that is not there yet
		<-c.life.Done()
	}
}

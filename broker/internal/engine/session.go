package engine

import (
	"context"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// Client is what a handshake has settled.
type Client struct {
	User, Vhost    string
	ChannelMax     uint16
	CancelNotices  bool // it understands a basic.cancel from the server
	BlockedNotices bool // and a connection.blocked
	Monitor        bool // it is the node's own, and has no user or virtual host
	Unrestricted   bool // it is a link that an operator has made, and has no user
	Peer           Peer
}

// Session is an open connection. One goroutine, which reads the socket, calls
// its methods; another takes from its outbox.
type Session struct {
	Outbox Outbox

	engine  *Engine
	client  Client
	vhost   *vhost
	status  sessionStatus
	owner   store.Owner // what it has its exclusive queues as
	guest   *guest      // nil for a client
	isAdmin bool

	channels map[uint16]*channel // changed under the lock, and only by the reading goroutine

	// Only the reading goroutine uses these.
	buffered int  // bytes, in its channels' incoming
	wrote    bool // a message or a definition, since the last Pause
	// behind is set when the client has done something whose effect on a queue
	// comes later, with the commit or with the forwarding of a dead letter.
	behind  bool
	written ticket // the commit that it is behind
	nacked  bool   // since its last publish
	// stale is set if home may have changed its definitions since this node last
	// asked, and provisional if that cannot be learnt just now.
	stale, provisional bool
	// interrupted is set if the connection has ended while it asked. What it has still to handle is dropped.
	interrupted bool
	remoteWork

	consumers        ring // of all its channels
	exclusive        map[*liveQueue]struct{}
	transactionBytes int
	mayHaveLetters   bool // it is behind in a queue that dead-letters
	// lostPublish is set when a drain has dropped a publish that the client will
	// not send again. Its later acks may rest on that publish, so they go too.
	lostPublish bool
}

// Open starts a session, which must be released in the end.
func (e *Engine) Open(ctx context.Context, client Client) (*Session, *wire.Exception) {
	e.mu.Lock()
	defer e.mu.Unlock()
	vhost := e.vhosts[client.Vhost]
	if vhost == nil && !client.Monitor {
		return nil, wire.Errorf(wire.NotAllowed, "vhost %s not found", client.Vhost)
	}
	s := e.newSession(client, vhost)
	if client.Monitor {
		s.admitMonitor()
	} else if client.Unrestricted {
		s.allowEverything()
	} else if err := s.admit(); err != nil {
		return nil, err
	}
	e.lastSession++
	s.owner = store.Owner{Host: e.self, Session: e.lastSession}
	e.sessions[s], e.owners[e.lastSession] = struct{}{}, s
	if s.isClient() {
		e.churn.ConnectionsOpened++
	}
	if refusal := s.checkConnections(ctx); refusal != nil {
		s.release()
		return nil, refusal
	}
	return s, nil
}

func (e *Engine) newSession(client Client, v *vhost) *Session {
	s := &Session{engine: e, client: client, vhost: v, channels: map[uint16]*channel{}, exclusive: map[*liveQueue]struct{}{}}
	s.Outbox = Outbox{session: s, wake: make(chan struct{}, 1), room: make(chan struct{}, 1)}
	return s
}

// Method handles a method on a channel other than 0. An error ends the connection.
func (s *Session) Method(ctx context.Context, id uint16, m wire.Method) *wire.Exception {
	ch := s.channels[id]
	publish, isPublish := m.(*wire.BasicPublish)
	if s.stale && readsDefinitions(m) {
		s.engine.mu.Lock()
		s.refresh(ctx)
		s.engine.mu.Unlock()
	}
	switch {
	case ch == nil || ch.closing.Load():
	case ch.incoming.stage != awaitMethod:
		return ch.incoming.unexpected()
	case isPublish && !publish.Immediate:
		if s.behind && s.nacked {
			s.awaitRequeues(ctx)
		}
		ch.incoming.begin(publish)
		return nil
	case s.behind && !settles(m):
		s.catchUp(ctx)
	}

	e := s.engine
	tidyNames(m)
	s.wrote = s.wrote || defines(m)
	refused := s.authorizeAndLock(ch, m)
	defer e.mu.Unlock()
	var err *wire.Exception
	switch {
	case s.status.evicted || s.interrupted:
	case s.windingDown() && !s.mayStillSettle(ch, m):
	case ch == nil:
		err = s.openChannel(ctx, id, m)
	case ch.closing.Load():
		ch.handleWhileClosing(m)
	case refused != nil:
		err = refused
	default:
		if err = ch.handle(ctx, m); err == errForHome {
			err = ch.defineAtHome(ctx, m)
		}
	}
	return ch.handleError(err, m)
}

// windingDown reports whether the session's publishes and requests are no longer taken.
func (s *Session) windingDown() bool {
	return s.engine.phase != serving || s.engine.quiesced && s.guest == nil
}

// mayStillSettle reports whether m is an ack, a nack or a reject that counts even then.
func (s *Session) mayStillSettle(ch *channel, m wire.Method) bool {
	return s.engine.phase != stopped && ch != nil && !s.lostPublish && settles(m)
}

// catchUp waits until what the client has done so far has had its effect, so
// that the client's next method sees it: messages have been dropped over a
// limit, put in order of priority, or dead-lettered.
func (s *Session) catchUp(ctx context.Context) {
	e := s.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	s.behind = false
	e.flush()
	s.awaitTaps(ctx)
	if e.await(ctx, func() bool { return e.hasReached(s.written) && s.remotePublishes == 0 }) == nil && s.mayHaveLetters {
		s.mayHaveLetters = false
		_ = e.awaitLetters(ctx)
		_ = e.awaitFor(ctx, transitGrace, e.transits.past())
	}
}

// Content handles a header or body frame. An error ends the connection.
func (s *Session) Content(frame wire.Frame) *wire.Exception {
	ch := s.channels[frame.Channel]
	if ch == nil {
		if !s.engine.Serving() {
			return nil
		}
		return errNotOpen()
	}
	if ch.closing.Load() {
		return nil
	}
	s.wrote = true
	err := ch.content(frame)
	if err == nil {
		err = ch.boundBuffers()
	}
	if err == nil {
		return nil
	}
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	return ch.handleError(err, &wire.BasicPublish{})
}

// Pause must be called before each read of the socket. It does the work that
// the frames so far have put off, and waits until there is room for more.
func (s *Session) Pause(ctx context.Context) {
	e := s.engine
	e.mu.Lock()
	e.flush()
	if s.mayHaveLetters && e.letters.refusedBytes > maxRefusedBytes {
		_ = e.awaitLetters(ctx)
	}
	if s.wrote {
		_ = e.await(ctx, func() bool { return e.phase != serving || e.home.keepsPace() && e.scratch.keepsPace() })
		s.awaitLanes(ctx)
	}
	s.stale = e.role == follower && s.guest == nil
	for s.Outbox.replyBytes > maxReplyBytes && ctx.Err() == nil {
		e.mu.Unlock()
		select {
		case <-s.Outbox.room:
		case <-ctx.Done():
		}
		e.mu.Lock()
	}
	var err error
	if s.wrote {
		s.wrote = false
		s.status.throttled.Store(true)
		err = e.throttle(ctx)
		s.status.throttled.Store(false)
	}
	e.mu.Unlock()
	if err != nil {
		<-ctx.Done() // nothing more can be stored, so there is no use in reading
	}
}

// Close answers the client's connection.close, once its acks are committed.
func (s *Session) Close(ctx context.Context) {
	e := s.engine
	if s.behind {
		s.catchUp(ctx)
	}
	e.mu.Lock()
	s.releaseAll()
	e.flush()
	s.awaitTaps(ctx)
	_ = e.awaitReports(ctx)
	e.mu.Unlock()
	s.finish(Output{Kind: Farewell, Method: &wire.ConnectionCloseOk{}})
}

// Abort tells the client of an error that ends its connection.
func (s *Session) Abort(err *wire.Exception) { s.finish(Output{Method: err.ConnectionClose()}) }

func (s *Session) finish(last Output) {
	e := s.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	s.releaseAll()
	if e.phase == serving {
		s.Outbox.push(nil, last, e.afterWrites())
	}
	e.flush()
}

// Release ends the session once its socket is done with.
func (s *Session) Release() {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	s.release()
}

func (s *Session) release() {
	e := s.engine
	if s.guest != nil {
		s.guest.gone = true
	}
	s.releaseAll()
	delete(e.sessions, s)
	delete(e.owners, s.owner.Session)
	e.flush()
}

func (s *Session) releaseAll() {
	if s.status.left = true; s.engine.phase == stopped {
		return
	}
	for _, ch := range s.channels {
		ch.releaseAll()
	}
	clear(s.channels)
	for q := range s.exclusive {
		s.engine.deleteQueue(q)
	}
}

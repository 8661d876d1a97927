package engine

import (
	"context"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// Client is what a handshake has settled.
type Client struct {
	User, Vhost   string
	ChannelMax    uint16
	CancelNotices bool // it understands a basic.cancel from the server
	Peer          Peer
}

// Session is an open connection. One goroutine, which reads the socket, calls
// its methods; another takes from its outbox.
type Session struct {
	Outbox Outbox

	engine   *Engine
	client   Client
	vhost    *vhost
	standing standing

	channels map[uint16]*channel // changed under the lock, and only by the reading goroutine

	// Only the reading goroutine uses these.
	buffered  int  // bytes, in its channels' incoming
	published bool // since the last Pause

	consumers ring // of all its channels
	exclusive map[*liveQueue]struct{}
	// lostPublish is set when a drain has dropped a publish that the client will
	// not send again. Its later acks may rest on that publish, so they go too.
	lostPublish bool
}

// Open starts a session, which must be released in the end.
func (e *Engine) Open(client Client) (*Session, *wire.Exception) {
	e.mu.Lock()
	defer e.mu.Unlock()
	vhost := e.vhosts[client.Vhost]
	if vhost == nil {
		return nil, wire.Errorf(wire.NotAllowed, "vhost %s not found", client.Vhost)
	}
	s := &Session{engine: e, client: client, vhost: vhost, channels: map[uint16]*channel{}, exclusive: map[*liveQueue]struct{}{}}
	if err := s.admit(); err != nil {
		return nil, err
	}
	s.Outbox = Outbox{session: s, wake: make(chan struct{}, 1), room: make(chan struct{}, 1)}
	e.sessions[s] = struct{}{}
	return s, nil
}

// Method handles a method on a channel other than 0. An error ends the connection.
func (s *Session) Method(ctx context.Context, id uint16, m wire.Method) *wire.Exception {
	ch := s.channels[id]
	publish, isPublish := m.(*wire.BasicPublish)
	switch {
	case ch != nil && ch.incoming.stage != awaitMethod:
		return ch.incoming.unexpected()
	case ch != nil && isPublish && !ch.closing && !publish.Immediate:
		ch.incoming.begin(publish)
		return nil
	}

	e := s.engine
	refusal := s.vetAndLock(ch, m)
	defer e.mu.Unlock()
	var err *wire.Exception
	switch {
	case s.standing.evicted:
	case e.phase != serving && (e.phase == stopped || ch == nil || s.lostPublish || !settles(m)):
	case ch == nil:
		err = s.openChannel(id, m)
	case ch.closing:
		ch.handleWhileClosing(m)
	case refusal != nil:
		err = refusal
	default:
		err = ch.handle(ctx, m)
	}
	return ch.contain(err, m)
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
	if ch.closing {
		return nil
	}
	s.published = true
	err := ch.content(frame)
	if err == nil {
		err = ch.boundBuffers()
	}
	if err == nil {
		return nil
	}
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	return ch.contain(err, &wire.BasicPublish{})
}

// Pause must be called before each read of the socket. It does the work that
// the frames so far have put off, and waits until there is room for more.
func (s *Session) Pause(ctx context.Context) {
	e := s.engine
	e.mu.Lock()
	e.flush()
	for s.Outbox.replyBytes > maxReplyBytes && ctx.Err() == nil {
		e.mu.Unlock()
		select {
		case <-s.Outbox.room:
		case <-ctx.Done():
		}
		e.mu.Lock()
	}
	e.mu.Unlock()

	if s.published {
		s.published = false
		if e.home.Writer.Throttle(ctx) != nil || e.scratch.Writer.Throttle(ctx) != nil {
			<-ctx.Done() // nothing more can be stored, so there is no use in reading
		}
	}
}

// Close answers the client's connection.close, once its acks are committed.
func (s *Session) Close() { s.finish(Output{Kind: Farewell, Method: &wire.ConnectionCloseOk{}}) }

// Abort tells the client of an error that ends its connection.
func (s *Session) Abort(err *wire.Exception) { s.finish(Output{Method: err.ConnectionClose()}) }

func (s *Session) finish(last Output) {
	e := s.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	s.letGo()
	if e.phase == serving {
		s.Outbox.push(nil, last, e.afterWrites())
	}
	e.flush()
}

// Release ends the session once its socket is done with.
func (s *Session) Release() {
	e := s.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	s.letGo()
	delete(e.sessions, s)
	e.flush()
}

func (s *Session) letGo() {
	if s.engine.phase == stopped {
		return
	}
	for _, ch := range s.channels {
		ch.letGo()
	}
	clear(s.channels)
	for q := range s.exclusive {
		s.engine.deleteQueue(q)
	}
}

// offerAll has the session's consumers offered messages again.
func (s *Session) offerAll() { s.engine.offer(&s.consumers) }

// Package server is the broker's sockets. For each connection one goroutine
// reads frames into an engine session, and another writes out its outbox.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// acceptRetry is the pause after a failed accept, which mostly means that file
// descriptors have run out.
const acceptRetry = 50 * time.Millisecond

// Settings are those of broker.Config, with the defaults filled in.
type Settings struct {
	Product, Version, Node      string
	Identity                    string // of the cluster
	Heartbeat, HandshakeTimeout time.Duration
	FrameMax, ChannelMax        int
	MaxConnections              int // zero for as many as there are descriptors for
	NoPasswordLogin             bool
	CertificateLogin            bool
	CommonNameLogin             bool     // rather than by the distinguished name
	Logins                      Logins   // may be nil
	DedupUsers                  []string // empty for all
}

// Server serves one engine to any number of listeners.
type Server struct {
	engine   *engine.Engine
	settings Settings
	log      *slog.Logger

	started  time.Time
	serials  atomic.Uint64 // number the connections
	sessions atomic.Int64
	lobby    lobby

	// life's cause is the exception that clients are closed with.
	life    context.Context
	end     context.CancelCauseFunc
	mu      sync.Mutex // keeps a worker from starting once Close waits
	workers sync.WaitGroup
}

// MaxConnections is the limit in force.
func (s *Server) MaxConnections() int { return s.settings.MaxConnections }

// New returns a server with no listeners yet.
func New(e *engine.Engine, settings Settings, log *slog.Logger) *Server {
	places, sessions := shareDescriptors()
	settings.MaxConnections = min(cmp.Or(settings.MaxConnections, sessions), sessions)
	s := &Server{engine: e, settings: settings, log: log, started: time.Now(), lobby: lobby{taken: make(chan struct{}, places)}}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s
}

// Serve accepts clients until l is closed or the engine ends. It closes l.
func (s *Server) Serve(l net.Listener) error { return s.accept(l, (*connection).serve) }

func (s *Server) accept(l net.Listener, serve func(*connection)) error {
	defer l.Close()
	life, cancel := context.WithCancel(s.engine.Life())
	defer cancel()
	// A worker closes it, so that the port is free by the time Close returns.
	if !s.spawn(func() { <-life.Done(); _ = l.Close() }) {
		return nil
	}
	for {
		socket, err := l.Accept()
		if err == nil {
			s.welcome(life, socket, serve)
			continue
		}
		if errors.Is(err, net.ErrClosed) || life.Err() != nil {
			return nil
		}
		if failure, ok := errors.AsType[*net.OpError](err); !ok || !failure.Temporary() {
			return err
		}
		s.log.Warn("cannot accept a client", "error", err)
		select {
		case <-time.After(acceptRetry):
		case <-life.Done():
		}
	}
}

// welcome starts a connection once the lobby has room, or hangs up.
func (s *Server) welcome(ctx context.Context, socket net.Conn, serve func(*connection)) {
	c := s.newConnection(socket)
	if c.leaveLobby = s.lobby.enter(ctx, c.end); c.leaveLobby != nil {
		if s.engine.Serving() && s.spawn(func() { serve(c) }) {
			return
		}
		c.leaveLobby()
	}
	c.end(nil)
	hangUp(socket)
}

// open starts a session if there is room for one. It must be given to release in the end.
func (s *Server) open(ctx context.Context, client engine.Client) (session *engine.Session, refusal *wire.Exception) {
	if client.Monitor {
		return s.engine.Open(ctx, engine.Client{Monitor: true, ChannelMax: client.ChannelMax, Peer: client.Peer})
	}
	if count, limit := s.sessions.Add(1), int64(s.settings.MaxConnections); count > limit {
		refusal = wire.Errorf(wire.NotAllowed, "connection refused: node connection limit (%d) is reached", limit)
	} else {
		session, refusal = s.engine.Open(ctx, client)
	}
	if refusal != nil {
		s.sessions.Add(-1)
	}
	return session, refusal
}

// spawn starts a worker, unless the server is closed.
func (s *Server) spawn(work func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := s.life.Err() == nil
	if open {
		s.workers.Go(work)
	}
	return open
}

// Close tells the clients why, if they are listening, and ends every connection.
// The engine must have stopped.
func (s *Server) Close(reason string) {
	s.mu.Lock()
	s.end(wire.Errorf(wire.ConnectionForced, "%s", reason))
	s.mu.Unlock()
	s.workers.Wait()
}

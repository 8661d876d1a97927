package broker

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/server"
	"github.com/warrenmq/warren/replicate"
)

var errClosed = errors.New("the service is closed")

// Service is the broker while it is active. It must be closed, even after it has failed.
type Service struct {
	broker  *Broker
	scratch *replicate.Volume
	engine  *engine.Engine
	server  *server.Server
	closing sync.Once
}

// Serve accepts clients until l is closed or the service ends, which closes l.
// In both cases it returns nil. It may be called for several listeners.
//
// A socket that has a method FromMonitor() is the node's own monitor. It needs no
// login, is in no list or count, and has a virtual host to itself.
func (s *Service) Serve(l net.Listener) error { return s.server.Serve(l) }

// Admin returns the operator's operations. They fail once the service drains or ends.
func (s *Service) Admin() admin.Broker { return s.engine.Admin(s.broker.cfg.Node) }

// SetAlarm blocks each connection when it next publishes, and tells it the
// reason. Connections that only consume carry on. The empty reason lifts the alarm.
func (s *Service) SetAlarm(reason string) { s.engine.SetAlarm(reason) }

// SetRoomIsShort says whether a disk is nearly full. While one is, space is
// given back even where that takes much copying for little gain.
func (s *Service) SetRoomIsShort(short bool) { s.engine.SetRoomIsShort(short) }

// Damage says what bad blocks have done to the queues so far.
func (s *Service) Damage() admin.Damage { return s.engine.Damage() }

// Inspect returns once Damage names every message in the blocks that the home
// volume has found to be lost. The service does that unasked too, within seconds.
func (s *Service) Inspect(ctx context.Context) error { return s.engine.Inspect(ctx) }

// Drain prepares a planned handover. It stops taking publishes and making
// deliveries, gives acks in flight 10 ms, waits for the commit, and gives
// clients 50 ms to accept the confirms that they are owed. Sockets stay open
// and silent. Only a failure to commit is an error.
func (s *Service) Drain(ctx context.Context) error { return s.engine.Drain(ctx) }

// Close sends clients a 320 with the reason, closes their sockets without
// waiting for an answer, and ends every goroutine. It deletes no durable
// auto-delete queue. Afterwards the broker can follow or be activated again.
func (s *Service) Close(reason string) {
	s.closing.Do(func() {
		s.engine.Stop(errClosed)
		s.server.Close(reason)
		if err := s.scratch.Close(); err != nil {
			s.broker.cfg.Log.Warn("cannot close the scratch volume", "error", err)
		}
		s.broker.release()
	})
}

// Done is closed when the service can serve no more: the epoch has ended, a
// read has failed, or Close was called. It then confirms and delivers nothing,
// but leaves its clients' sockets open until Close.
func (s *Service) Done() <-chan struct{} { return s.engine.Life().Done() }

// Err says why Done is closed, and is nil until then.
func (s *Service) Err() error { return context.Cause(s.engine.Life()) }

package broker

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/redis"
	"github.com/warrenmq/warren/broker/internal/server"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wan"
)

var errClosed = errors.New("the service is closed")

// handOverInterval is how often a node that is stopping asks whether its masters have gone.
const handOverInterval = 20 * time.Millisecond

// Service is the broker while it serves. It must be closed, even after it has failed.
type Service struct {
	broker  *Broker
	scratch *scratch
	engine  *engine.Engine
	server  *server.Server
	// dedup is nil until ServeDedup is called.
	dedup     atomic.Pointer[redis.Store]
	openDedup sync.Once
	links     *wan.Supervisor
	// active and closed are guarded by the broker's starting.
	active, closed bool

	// mu keeps a task from starting once Close waits.
	mu    sync.Mutex
	tasks sync.WaitGroup
}

func (b *Broker) startService(start func(scratch engine.Volume) (*engine.Engine, error)) (*Service, error) {
	scratch, err := b.spare.take()
	if err != nil {
		return nil, err
	}
	front, err := start(engine.Volume{Blocks: scratch.volume, Writer: scratch.writer, Store: store.New(b.scratchShelf, b.cfg.indexSlots)})
	if err != nil {
		b.spare.giveBack(scratch)
		return nil, err
	}
	s := &Service{broker: b, scratch: scratch, engine: front, server: server.New(front, b.cfg.serverSettings(), b.cfg.Log)}
	s.superviseLinks()
	if b.cfg.Mirrors.Dir != "" {
		s.tasks.Go(func() { b.copies.Run(front) })
	}
	if b.cfg.SpoolDir != "" {
		s.tasks.Go(s.keepSpool)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	front.SetView(b.view)
	b.service = s
	return s, nil
}

// enter makes Close wait for the caller, unless it is too late for that.
func (s *Service) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := s.Err() == nil
	if open {
		s.tasks.Add(1)
	}
	return open
}

// Serve accepts clients until l is closed or the service ends, which closes l.
// In both cases it returns nil. It may be called for several listeners.
//
// A socket that has a method FromMonitor() is the node's own monitor. It needs no
// login, is in no list or count, and has a virtual host to itself.
func (s *Service) Serve(l net.Listener) error { return s.server.Serve(l) }

// Admin returns the operator's operations. They fail unless the service is the active's, and once it drains or ends.
func (s *Service) Admin() admin.Broker { return s.engine.Admin() }

// Mirroring is like Admin.
func (s *Service) Mirroring() admin.Mirroring { return s.engine.Mirroring() }

// ModeState waits for no commit. Only the active's knows more than the mode.
func (s *Service) ModeState() admin.ModeState { return s.engine.ModeState() }

// Sync returns once the active has shown that it still is, and this node has all that it had committed at the call.
func (s *Service) Sync(ctx context.Context) error {
	_, err := s.engine.Sync(ctx)
	return err
}

// Disconnect closes the clients' connections with a 320, and keeps the service.
func (s *Service) Disconnect(ctx context.Context, reason string) error {
	return s.engine.Disconnect(ctx, reason)
}

// Dismiss is Disconnect after every confirm has been sent. The service takes nothing more from clients, and is to be drained.
func (s *Service) Dismiss(ctx context.Context, reason string) error {
	return s.engine.Dismiss(ctx, reason)
}

// HandOver is for a node that is stopping. It returns once other nodes are the masters of all its queues that they can be.
func (s *Service) HandOver(ctx context.Context) error {
	for {
		if movable, err := s.engine.Leave(ctx); err != nil || movable == 0 {
			return err
		}
		time.Sleep(handOverInterval)
	}
}

// SetAlarm blocks each connection when it next publishes, and tells it the
// reason. Connections that only consume carry on. The empty reason lifts the alarm.
func (s *Service) SetAlarm(reason string) { s.engine.SetAlarm(reason) }

// SetRoomIsShort says whether a disk is nearly full. While one is, space is
// given back even where that takes much copying for little gain.
func (s *Service) SetRoomIsShort(short bool) { s.engine.SetRoomIsShort(short) }

// Drain prepares a planned handover. It stops taking publishes and making
// deliveries, gives acks in flight 10 ms, waits for the commit, and gives
// clients 50 ms to accept the confirms that they are owed. Sockets stay open
// and silent. Only a failure to commit is an error.
// Links are stopped first. The node's masters are drained too, and what is on its way to other nodes gets 250 ms.
func (s *Service) Drain(ctx context.Context) error {
	s.links.Stop(linkGrace)
	s.engine.Quiesce(ctx)
	s.broker.copies.Retire(ctx, s.engine, engine.AckGrace)
	err := s.engine.Drain(ctx)
	if store := s.dedup.Load(); store != nil {
		store.Drain(ctx)
	}
	return err
}

// Close sends clients a 320 with the reason, closes their sockets without
// waiting for an answer, and ends every goroutine. It deletes no durable
// auto-delete queue. Afterwards the broker can follow or be activated again.
func (s *Service) Close(reason string) {
	s.engine.Fail(errClosed)
	s.broker.starting.Lock()
	defer s.broker.starting.Unlock()
	s.close(reason)
}

func (s *Service) close(reason string) {
	if s.closed {
		return
	}
	b := s.broker
	s.closed = true
	s.mu.Lock()
	s.engine.Fail(errClosed)
	s.mu.Unlock()
	s.engine.Stop(errClosed)
	s.server.Close(reason)
	s.links.Stop(0)
	s.tasks.Wait()
	b.spare.giveBack(s.scratch)
	b.replay.Watch(nil)
	totals := s.engine.Totals()
	b.mu.Lock()
	b.ended.AddEnded(totals)
	b.service = nil
	b.mu.Unlock()
	if s.active {
		b.release()
	}
}

// Done is closed when the service can serve no more: the epoch has ended, a
// read has failed, or Close was called. It then confirms and delivers nothing,
// but leaves its clients' sockets open until Close.
func (s *Service) Done() <-chan struct{} { return s.engine.Life().Done() }

// Err says why Done is closed, and is nil until then.
func (s *Service) Err() error { return context.Cause(s.engine.Life()) }

package broker

import (
	"net"

	"github.com/warrenmq/warren/broker/internal/redis"
)

// ServeDedup is Serve for the clients of the deduplication store, which speak the Redis protocol. It is for the active's service.
func (s *Service) ServeDedup(l net.Listener) error {
	if !s.enter() {
		_ = l.Close() // the caller may have closed it already
		return nil
	}
	s.openDedup.Do(func() {
		cfg := s.broker.cfg
		store := redis.New(s.engine, redis.Settings{MaxBytes: cfg.DedupBytes, Version: cfg.Version}, cfg.Log)
		s.dedup.Store(store)
		s.tasks.Go(store.Run)
	})
	s.tasks.Done()
	return s.server.ServeDedup(l, s.dedup.Load())
}

package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/redis"
)

// This file lets in the deduplication store's clients. They share the lobby, the
// connection limit and the rules for passwords with those that speak AMQP.

// ServeDedup is Serve for them.
func (s *Server) ServeDedup(l net.Listener, store *redis.Store) error {
	return s.accept(l, func(c *connection) { (&dedupClient{connection: c}).serve(store) })
}

type dedupClient struct {
	*connection
	// counted is set once it has logged in.
	counted   bool
	handshake *time.Timer
}

func (c *dedupClient) serve(store *redis.Store) {
	s := c.server
	defer c.leaveLobby()
	defer hangUp(c.socket)
	defer c.end(nil)
	c.handshake = time.AfterFunc(s.settings.HandshakeTimeout, func() { c.end(nil) })
	defer c.handshake.Stop()
	if err := store.Serve(c.life, c.socket, c); err != nil {
		s.log.Info("a connection to the deduplication store ended", "client", c.socket.RemoteAddr(), "reason", err)
	}
	if c.counted {
		s.sessions.Add(-1)
	}
}

// LogIn tells the log why it refuses, and the client only that it does.
func (c *dedupClient) LogIn(user, password string) (context.Context, error) {
	s := c.server
	end := c.watchLogin(user, password)
	lifetime := s.engine.UserLifetime(user) // first, so that it cannot be that of a later user of this name
	err := c.identify(user, password)
	if end(err == nil); err != nil || lifetime == nil {
		s.log.Warn("refused a login to the deduplication store", "client", c.socket.RemoteAddr(), "user", fmt.Sprintf("%.255s", user), "reason", err)
		return nil, redis.ErrLogin
	}
	if c.counted {
		return lifetime, nil
	}
	if limit := int64(s.settings.MaxConnections); s.sessions.Add(1) > limit {
		s.sessions.Add(-1)
		return nil, fmt.Errorf("max number of clients reached: the node's connection limit is %d", limit)
	}
	c.counted = true
	c.handshake.Stop()
	c.leaveLobby()
	return lifetime, nil
}

func (c *dedupClient) identify(user, password string) error {
	switch settings := &c.server.settings; {
	case settings.NoPasswordLogin:
		return errors.New("auth_mechanisms allows no passwords")
	case !c.server.engine.Authenticate(user, password):
		return errWrongPassword
	case len(settings.DedupUsers) > 0 && !slices.Contains(settings.DedupUsers, user):
		return errors.New("the user is not among the users under [dedup]")
	case user == "guest" && !fromLoopback(c.socket):
		return errRemoteGuest
	}
	return nil
}

package engine

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/access"
	"github.com/warrenmq/warren/broker/internal/password"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// Peer is a session's connection. Its methods are called under the lock, and must not block.
type Peer interface {
	// Describe fills in what the handshake settled and what the socket knows.
	Describe() admin.Connection
	// Disconnect has the client told why, and the session released soon.
	Disconnect(why *wire.Exception)
}

// sessionStatus is what an operator or an alarm can change of a session.
type sessionStatus struct {
	rights  atomic.Pointer[access.Rights] // replaced under the lock, and used only by the reading goroutine
	evicted bool                          // it may do nothing more: its virtual host may be gone
	left    bool                          // it has let go of all that it had
	// blocked is set while it waits out an alarm, throttled while it waits for commits, and told once its client knows of an alarm.
	blocked, told bool
	throttled     atomic.Bool
}

// Authenticate reports whether a user has this password.
func (e *Engine) Authenticate(name, secret string) bool {
	user, _ := e.user(name)
	return password.Matches(user.HashingAlgorithm, user.PasswordHash, secret)
}

// HasUser is Authenticate for someone whom a certificate vouches for.
func (e *Engine) HasUser(name string) bool {
	_, exists := e.user(name)
	return exists
}

func (e *Engine) user(name string) (store.User, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	user, exists := e.catalog.Users[name]
	return user, exists
}

func (s *Session) grantee() store.Grantee {
	return store.Grantee{Vhost: s.client.Vhost, User: s.client.User}
}

func (s *Session) admit() *wire.Exception {
	catalog := s.engine.catalog
	if _, permitted := catalog.Permissions[s.grantee()]; !permitted {
		return wire.Errorf(wire.NotAllowed, "access to vhost '%s' refused for user '%s'", s.client.Vhost, s.client.User)
	}
	s.status.rights.Store(access.Of(catalog, s.grantee()))
	return nil
}

// refreshRights brings a change in the catalog to some users' open connections.
func (e *Engine) refreshRights(users ...string) {
	changed := make(map[string]bool, len(users))
	for _, user := range users {
		changed[user] = true
	}
	for s := range e.sessions {
		if changed[s.client.User] && !s.status.evicted {
			s.status.rights.Store(access.Of(e.catalog, s.grantee()))
		}
	}
}

// evict disconnects the chosen sessions, and returns them.
func (e *Engine) evict(reason string, chosen func(*Session) bool) (evicted []*Session) {
	for s := range e.sessions {
		if !s.status.evicted && chosen(s) {
			s.client.Peer.Disconnect(wire.Errorf(wire.ConnectionForced, "%s", reason))
			s.status.evicted = true
			s.status.rights.Store(access.Of(&store.Catalog{}, s.grantee()))
			evicted = append(evicted, s)
		}
	}
	return evicted
}

func (e *Engine) evictUser(name string) []*Session {
	e.endUserLifetime(name)
	return e.evict(fmt.Sprintf("user '%s' is deleted", name), func(s *Session) bool { return s.client.User == name })
}

// Disconnect closes the clients' connections, and returns once they have been released.
func (e *Engine) Disconnect(ctx context.Context, reason string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.awaitRelease(ctx, e.evict(reason, func(s *Session) bool { return s.guest == nil }))
}

// Tell sends a method of the connection's own, after what is already owed.
func (s *Session) Tell(m wire.Method) {
	e := s.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase == serving {
		s.Outbox.push(nil, Output{Method: m}, ticket{})
	}
}

// admitMonitor gives the node's own monitor a virtual host to itself. That is in
// no list and has no name, like its user, and goes when the session does.
func (s *Session) admitMonitor() {
	s.vhost = &vhost{queues: map[string]*liveQueue{}}
	s.allowEverything()
}

func (s *Session) allowEverything() {
	everything := map[store.Grantee]store.Permission{s.grantee(): {Configure: ".*", Write: ".*", Read: ".*"}}
	rights := access.Of(&store.Catalog{Permissions: everything}, s.grantee())
	rights.Impersonator = true
	s.status.rights.Store(rights)
}

type userLifetime struct {
	life context.Context
	end  context.CancelFunc
}

// UserLifetime returns a context that ends when a user is deleted. It is nil if there is no such user.
func (e *Engine) UserLifetime(user string) context.Context {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, exists := e.catalog.Users[user]; !exists {
		return nil
	}
	t, known := e.userLifetimes[user]
	if !known {
		t.life, t.end = context.WithCancel(context.Background())
		e.userLifetimes[user] = t
	}
	return t.life
}

func (e *Engine) endUserLifetime(user string) {
	if t, known := e.userLifetimes[user]; known {
		t.end()
		delete(e.userLifetimes, user)
	}
}

package engine

import (
	"crypto/rand"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/password"
	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// Peer is a session's connection.
type Peer interface{}
type standing struct{ evicted bool }
type alarm struct{}
type vetted struct {
	name     string
	policies policy.Matches
}

func (e *Engine) Admin(string) admin.Broker { return nil }
func (e *Engine) SetAlarm(string)           {}

// Authenticate reports whether a user has this password.
func (e *Engine) Authenticate(user, secret string) bool {
	e.mu.Lock()
	u := e.catalog.Users[user]
	e.mu.Unlock()
	return password.Matches(u.HashingAlgorithm, u.PasswordHash, secret)
}
func (s *Session) admit() *wire.Exception         { return nil }
func (s *Session) mayImpersonate() bool           { return false }
func (ch *channel) vetPublish() *wire.Exception   { return nil }
func (ch *channel) boundBuffers() *wire.Exception { return nil }
func (s *Session) vetAndLock(ch *channel, m wire.Method) *wire.Exception {
	if _, ok := m.(*wire.QueueDeclare); ok && ch != nil {
		ch.vetted.name = "amq.gen-" + rand.Text()
	}
	s.engine.mu.Lock()
	return nil
}

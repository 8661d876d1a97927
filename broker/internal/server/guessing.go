package server

import (
	"net/netip"
	"time"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// suspectDelay is all that a guesser can do to a client that shares its address, as behind a load balancer.
const suspectDelay = time.Second

// Logins is told of each client's attempt to log in.
type Logins interface {
	// Begin says whether to make the client wait before its password is checked. With a certificate, both texts are empty.
	Begin(from netip.Addr, user, password string) (suspect bool, end func(accepted bool))
}

// watchedLogIn delays a right password too, or a guesser would not wait for the answer.
func (c *connection) watchedLogIn(m *wire.ConnectionStartOk) (string, error) {
	settings := &c.server.settings
	if settings.Logins == nil || fromMonitor(c.socket) {
		return c.logIn(m)
	}
	from, _ := netip.ParseAddrPort(c.socket.RemoteAddr().String())
	claimed, secret, _ := credentials(m.Mechanism, m.Response)
	suspect, end := settings.Logins.Begin(from.Addr().Unmap(), claimed, secret)
	if suspect {
		select {
		case <-time.After(min(suspectDelay, settings.HandshakeTimeout/2)):
		case <-c.life.Done():
		}
	}
	user, err := c.logIn(m)
	end(err == nil)
	return user, err
}

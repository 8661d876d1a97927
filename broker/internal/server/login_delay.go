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

func (c *connection) watchedLogIn(m *wire.ConnectionStartOk) (string, error) {
	claimed, secret, _ := credentials(m.Mechanism, m.Response)
	end := c.watchLogin(claimed, secret)
	user, err := c.logIn(m)
	end(err == nil)
	return user, err
}

// watchLogin delays a right password too, or a guesser would not wait for the answer.
func (c *connection) watchLogin(user, password string) (end func(accepted bool)) {
	settings := &c.server.settings
	if _, vouched := c.vouchedFor(); vouched || settings.Logins == nil {
		return func(bool) {}
	}
	from, _ := netip.ParseAddrPort(c.socket.RemoteAddr().String())
	suspect, end := settings.Logins.Begin(from.Addr().Unmap(), user, password)
	if suspect {
		select {
		case <-time.After(min(suspectDelay, settings.HandshakeTimeout/2)):
		case <-c.life.Done():
		}
	}
	return end
}

package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/internal/wire"
)

var (
	errWrongPassword = errors.New("no such user, or a wrong password")
	errRemoteGuest   = errors.New("guest may only connect from loopback: add another user")
)

// mechanisms returns the ways in which this client may log in.
func (c *connection) mechanisms() (offered []string) {
	if _, vouched := c.vouchedFor(); vouched || !c.server.settings.NoPasswordLogin {
		offered = append(offered, "PLAIN", "AMQPLAIN")
	}
	if c.server.settings.CertificateLogin && c.certificate() != nil {
		offered = append(offered, "EXTERNAL")
	}
	return offered
}

// logIn tells the log why it refuses, and the client only that it does.
func (c *connection) logIn(m *wire.ConnectionStartOk) (string, error) {
	if user, vouched := c.vouchedFor(); vouched {
		return user, nil
	}
	user, err := c.identify(m)
	if err == nil {
		return user, nil
	}
	c.server.log.Warn("refused a login", "client", c.socket.RemoteAddr(), "user", user, "reason", err)
	if !understands(m, "authentication_failure_close") {
		return "", err
	}
	return "", wire.Errorf(wire.AccessRefused, "Login was refused using authentication mechanism %s. For details see the broker logfile.", m.Mechanism)
}

// identify returns the user that the client claims to be, even with an error.
func (c *connection) identify(m *wire.ConnectionStartOk) (user string, err error) {
	if offered := c.mechanisms(); !slices.Contains(offered, m.Mechanism) {
		return "", fmt.Errorf("mechanism %q is not among those offered, %q (EXTERNAL needs a verified client certificate)", m.Mechanism, offered)
	}
	if m.Mechanism == "EXTERNAL" {
		user, err = c.logInByCertificate()
	} else {
		user, err = c.logInByPassword(m)
	}
	if err == nil && user == "guest" && !fromLoopback(c.socket) {
		err = errRemoteGuest
	}
	return user, err
}

func (c *connection) logInByPassword(m *wire.ConnectionStartOk) (string, error) {
	user, secret, ok := credentials(m.Mechanism, m.Response)
	switch {
	case !ok:
		return "", fmt.Errorf("the %s response is malformed", m.Mechanism)
	case !c.server.engine.Authenticate(user, secret):
		return user, errWrongPassword
	}
	return user, nil
}

func credentials(mechanism, response string) (user, secret string, ok bool) {
	if mechanism == "PLAIN" {
		parts := strings.Split(response, "\x00") // identity, user, password
		if len(parts) != 3 {
			return "", "", false
		}
		return parts[1], parts[2], true
	}
	fields, err := wire.DecodeTable([]byte(response))
	user, hasUser := fields["LOGIN"].(string)
	secret, hasSecret := fields["PASSWORD"].(string)
	return user, secret, err == nil && hasUser && hasSecret
}

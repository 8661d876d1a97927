package server

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"net"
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

func (c *connection) logInByCertificate() (string, error) {
	certificate := c.certificate()
	user := distinguishedName(certificate.RawSubject)
	if c.server.settings.CommonNameLogin {
		user = commonName(certificate.Subject)
	}
	if !c.server.engine.HasUser(user) {
		return user, errors.New("no user has the name in the certificate")
	}
	return user, nil
}

// certificate returns the client's, if it has been verified.
func (c *connection) certificate() *x509.Certificate {
	if secure, ok := c.socket.(*tls.Conn); ok {
		if chains := secure.ConnectionState().VerifiedChains; len(chains) > 0 {
			return chains[0][0]
		}
	}
	return nil
}

var commonNameType = asn1.ObjectIdentifier{2, 5, 4, 3}

// commonName joins several with commas. pkix.Name keeps only the last, which may be another user's.
func commonName(subject pkix.Name) string {
	var names []string
	for _, attribute := range subject.Names {
		if attribute.Type.Equal(commonNameType) {
			names = append(names, fmt.Sprint(attribute.Value))
		}
	}
	return strings.Join(names, ",")
}

// attributeNames are those that RabbitMQ writes by name and Go by number.
var attributeNames = map[string]string{
	"0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID", "1.2.840.113549.1.9.1": "EMAILADDRESS",
	"2.5.4.4": "SN", "2.5.4.42": "GIVENNAME", "2.5.4.12": "TITLE", "2.5.4.43": "INITIALS", "2.5.4.46": "DNQUALIFIER", "2.5.4.65": "PSEUDONYM",
}

// distinguishedName writes a name as RFC 4514 does. It keeps the certificate's
// own order, which pkix.Name does not.
func distinguishedName(raw []byte) string {
	var sequence pkix.RDNSequence
	if _, err := asn1.Unmarshal(raw, &sequence); err != nil {
		return ""
	}
	var relatives []string
	for _, relative := range slices.Backward(sequence) {
		var attributes []string
		for _, attribute := range relative {
			name, renamed := attributeNames[attribute.Type.String()]
			if renamed { // have its value escaped as a common name's would be
				attribute.Type = commonNameType
			}
			text := pkix.RDNSequence{{attribute}}.String()
			if renamed {
				text = name + strings.TrimPrefix(text, "CN")
			}
			attributes = append(attributes, text)
		}
		relatives = append(relatives, strings.Join(attributes, "+"))
	}
	return strings.Join(relatives, ",")
}

// fromLoopback holds behind a load balancer only if that is on loopback too.
func fromLoopback(socket net.Conn) bool {
	for layer := range layers(socket) {
		if proxied, ok := layer.(interface{ ProxyAddr() net.Addr }); ok && !isLoopback(proxied.ProxyAddr()) {
			return false
		}
	}
	return isLoopback(socket.RemoteAddr())
}

func isLoopback(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

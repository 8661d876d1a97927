package broker_test

import (
	"crypto/ed25519"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"net"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

func TestPasswordsOfEveryAlgorithmAndMechanism(t *testing.T) {
	s, ctx := startSite(t, broker.Config{}), t.Context()
	s.enrol("app", "/", "", "", "")
	long, short := sha512.Sum512([]byte("saltsécret")), md5.Sum([]byte("saltsécret"))
	for _, p := range []admin.Password{
		admin.HashPassword("sécret"),
		{Hash: append([]byte("salt"), long[:]...), Algorithm: "rabbit_password_hashing_sha512"},
		{Hash: append([]byte("salt"), short[:]...), Algorithm: "rabbit_password_hashing_md5"},
	} {
		check(s.SetPassword(ctx, "app", p))
		for password, right := range map[string]bool{"sécret": true, "secret": false, "": false} {
			for _, way := range []amqp.Authentication{&amqp.PlainAuth{Username: "app", Password: password}, &amqp.AMQPlainAuth{Username: "app", Password: password}} {
				_, err := s.tryDial(amqp.Config{SASL: []amqp.Authentication{way}})
				equal(t, p.Algorithm+" by "+way.Mechanism()+" with "+password, err == nil, right)
			}
			equal(t, "authenticated", errorOf(s.Authenticate(ctx, "app", password)) == nil, right)
		}
	}
	check(s.SetPassword(ctx, "app", admin.Password{}))
	failsWith(t, errorOf(s.Authenticate(ctx, "app", "")), admin.ErrRefused, "wrong password")
	equal(t, "with no password", errors.Is(errorOf(s.tryLogIn("app", "sécret", "/")), amqp.ErrCredentials), true)
}

func selfSigned(subject pkix.RDNSequence) tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	template := &x509.Certificate{RawSubject: must(asn1.Marshal(subject)), NotAfter: time.Now().Add(time.Hour), DNSNames: []string{"warren"}}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: must(x509.ParseCertificate(der))}
}

func TestLoginByCertificate(t *testing.T) {
	const name = `O=Shop\, Inc,CN=till,DC=example` // not in the order that pkix.Name would give
	certificate := selfSigned(pkix.RDNSequence{
		{{Type: asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, Value: "example"}},
		{{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: "till"}},
		{{Type: asn1.ObjectIdentifier{2, 5, 4, 10}, Value: "Shop, Inc"}},
	})
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate.Leaf)
	for what, c := range map[string]struct {
		cfg                  broker.Config
		verify               tls.ClientAuthType
		user                 string
		external, byPassword bool
	}{
		"by distinguished name": {broker.Config{CertificateLogin: true}, tls.VerifyClientCertIfGiven, name, true, true},
		"by common name":        {broker.Config{CertificateLogin: true, CertificateLoginFrom: "common_name"}, tls.VerifyClientCertIfGiven, "till", true, true},
		"and no other way":      {broker.Config{CertificateLogin: true, NoPasswordLogin: true}, tls.VerifyClientCertIfGiven, name, true, false},
		"with no such user":     {broker.Config{CertificateLogin: true}, tls.VerifyClientCertIfGiven, "till", false, true},
		"unverified":            {broker.Config{CertificateLogin: true}, tls.RequestClientCert, name, false, true},
		"switched off":          {broker.Config{}, tls.VerifyClientCertIfGiven, name, false, true},
	} {
		t.Run(what, func(t *testing.T) {
			n := configured(t, c.cfg)
			n.wrap = func(l net.Listener) net.Listener {
				return tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{certificate}, ClientCAs: trusted, ClientAuth: c.verify})
			}
			n.lead(1)
			s := operate(n)
			s.enrol(c.user, "/", "", "", "")
			accepts := func(way amqp.Authentication) bool {
				return nil == errorOf(s.tryDial(amqp.Config{
					SASL:            []amqp.Authentication{way},
					TLSClientConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: trusted, ServerName: "warren"},
				}))
			}
			equal(t, "EXTERNAL", accepts(&amqp.ExternalAuth{}), c.external)
			if c.external {
				listed := s.connections()[0]
				equal(t, "listed", [4]string{listed.User, listed.AuthMechanism, listed.PeerCertSubject, listed.SSLProtocol}, [4]string{c.user, "EXTERNAL", name, "tlsv1.3"})
			}
			equal(t, "PLAIN", accepts(&amqp.PlainAuth{Username: c.user, Password: "secret"}), c.byPassword)
		})
	}
}

// balanced makes loopback clients look as if a load balancer had vouched for them.
type balanced struct {
	net.Listener
	balancer net.IP
}

type balancedConn struct {
	net.Conn
	balancer net.IP
}

func (l balanced) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return balancedConn{conn, l.balancer}, err
}

func (c balancedConn) ProxyAddr() net.Addr { return &net.TCPAddr{IP: c.balancer} }

func TestGuestBehindABalancerNeedsThatOnLoopbackToo(t *testing.T) {
	for balancer, allowed := range map[string]bool{"127.0.0.1": true, "192.0.2.1": false} {
		n := newNode(t)
		n.wrap = func(l net.Listener) net.Listener { return balanced{l, net.ParseIP(balancer)} }
		n.lead(1)
		equal(t, "guest through "+balancer, errorOf(operate(n).tryLogIn("guest", "guest", "/")) == nil, allowed)
	}
}

func TestTheProductNameAndARenewedSecret(t *testing.T) {
	equal(t, "the default", startSite(t, broker.Config{}).dial().Properties["product"], "Warren")
	connection := startSite(t, broker.Config{Product: "RabbitMQ"}).dial()
	equal(t, "as set", connection.Properties["product"], "RabbitMQ")
	equal(t, "the version that goes with it", connection.Properties["version"], "3.13.7")
	check(connection.UpdateSecret("new", "it is time"))
	must(connection.Channel())
}

package broker_test

import (
	"crypto/md5"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/replicate"
)

func TestLogin(t *testing.T) {
	n := newNode(t)
	n.writer = must(n.volume.Lead(t.Context(), replicate.Record{Epoch: 1, Primary: n.self, InSync: replicate.Set{n.self}, MinCopies: 1}))
	_, err := broker.New(n.volume, broker.Config{DefaultUser: "app", ScratchDir: t.TempDir()}).Activate(t.Context(), n.writer)
	equal(t, "a user with no password is refused", strings.Contains(fmt.Sprint(err), "default_pass"), true)
	n.broker = broker.New(n.volume, broker.Config{DefaultUser: "app", DefaultPass: "secret", ScratchDir: t.TempDir()})
	n.activate()
	n.restart(2) // with the default settings, which no longer count
	check(must(amqp.Dial("amqp://app:secret@" + n.address)).Close())
	for url, want := range map[string]int{
		"amqp://app:wrong@%s":        amqp.AccessRefused,
		"amqp://guest:guest@%s":      amqp.AccessRefused,
		"amqp://app:secret@%s/other": amqp.NotAllowed,
	} {
		_, err := amqp.Dial(fmt.Sprintf(url, n.address))
		if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Code != want {
			t.Errorf("%s: got %v, want %d", url, err, want)
		}
	}
}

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

func TestLoginByCertificate(t *testing.T) {
	const name = `O=Shop\, Inc,CN=till,DC=example` // not in the order that pkix.Name would give
	certificate := selfSigned(pkix.RDNSequence{
		{{Type: asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, Value: "example"}},
		{{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: "till"}},
		{{Type: asn1.ObjectIdentifier{2, 5, 4, 10}, Value: "Shop, Inc"}},
	})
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
			s := startSecure(t, c.cfg, certificate, c.verify)
			s.enrol(c.user, "/", "", "", "")
			accepts := func(way amqp.Authentication) bool { return errorOf(s.tryDialSecurely(certificate, way)) == nil }
			equal(t, "EXTERNAL", accepts(&amqp.ExternalAuth{}), c.external)
			if c.external {
				listed := s.connections()[0]
				equal(t, "listed", [4]string{listed.User, listed.AuthMechanism, listed.PeerCertSubject, listed.SSLProtocol}, [4]string{c.user, "EXTERNAL", name, "tlsv1.3"})
			}
			equal(t, "PLAIN", accepts(&amqp.PlainAuth{Username: c.user, Password: "secret"}), c.byPassword)
		})
	}
}

func TestACertificateWithTwoCommonNamesIsNeitherUser(t *testing.T) {
	commonName := asn1.ObjectIdentifier{2, 5, 4, 3}
	certificate := selfSigned(pkix.RDNSequence{{{Type: commonName, Value: "till"}}, {{Type: commonName, Value: "root"}}})
	s := startSecure(t, broker.Config{CertificateLogin: true, CertificateLoginFrom: "common_name"}, certificate, tls.RequireAndVerifyClientCert)
	for _, user := range []string{"till", "root", "till,root"} {
		s.enrol(user, "/", "", "", "")
	}
	must(s.tryDialSecurely(certificate, &amqp.ExternalAuth{}))
	equal(t, "the user", s.connections()[0].User, "till,root")
}

// remote makes loopback clients look as if they came from another host.
type remote struct{ net.Listener }

type remoteConn struct{ net.Conn }

func (l remote) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return remoteConn{conn}, err
}

func (remoteConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func TestGuestIsRefusedFromOtherHosts(t *testing.T) {
	n := newNode(t)
	n.wrap = func(l net.Listener) net.Listener { return remote{l} }
	n.lead(1)
	if _, err := amqp.Dial(n.uri()); !errors.Is(err, amqp.ErrCredentials) {
		t.Errorf("got %v", err)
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

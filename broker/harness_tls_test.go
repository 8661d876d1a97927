package broker_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"net"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
)

func selfSigned(subject pkix.RDNSequence) tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	template := &x509.Certificate{RawSubject: must(asn1.Marshal(subject)), NotAfter: time.Now().Add(time.Hour), DNSNames: []string{"warren"}}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: must(x509.ParseCertificate(der))}
}

func trusting(certificate tls.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(certificate.Leaf)
	return pool
}

// startSecure returns a site that shows a certificate, and trusts clients that show the same.
func startSecure(t testing.TB, cfg broker.Config, certificate tls.Certificate, verify tls.ClientAuthType) site {
	n := configured(t, cfg)
	n.wrap = func(l net.Listener) net.Listener {
		return tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{certificate}, ClientCAs: trusting(certificate), ClientAuth: verify})
	}
	n.lead(1)
	return operate(n)
}

func (s site) tryDialSecurely(certificate tls.Certificate, way amqp.Authentication) (*amqp.Connection, error) {
	return s.tryDial(amqp.Config{
		SASL:            []amqp.Authentication{way},
		TLSClientConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: trusting(certificate), ServerName: "warren"},
	})
}

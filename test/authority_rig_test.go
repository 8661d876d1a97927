package test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/internal/lab"
)

const year = 365 * 24 * time.Hour

// authority signs certificates that are good for the VIP, an external etcd and clients.
type authority struct {
	t    *testing.T
	root tls.Certificate
}

func newAuthority(t *testing.T) *authority {
	a := &authority{t: t}
	a.root = a.issue("root", year)
	return a
}

// issue makes a certificate that was valid a year ago, and has that much left.
func (a *authority) issue(name string, left time.Duration) tls.Certificate {
	public, key, err := ed25519.GenerateKey(nil)
	must(a.t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{lab.VIP4.Addr().AsSlice(), etcdAddress.Addr().AsSlice()},
		NotBefore: time.Now().Add(-year), NotAfter: time.Now().Add(left),
		IsCA: a.root.Leaf == nil, BasicConstraintsValid: true,
	}
	signer := a.root
	if template.IsCA {
		signer = tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, public, signer.PrivateKey)
	must(a.t, err)
	leaf, err := x509.ParseCertificate(der)
	must(a.t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// install writes a node's files.
func (a *authority) install(n *lab.Node, own tls.Certificate) {
	key, err := x509.MarshalPKCS8PrivateKey(own.PrivateKey)
	must(a.t, err)
	for suffix, block := range map[string]*pem.Block{
		".pem": {Type: "CERTIFICATE", Bytes: own.Leaf.Raw},
		".key": {Type: "PRIVATE KEY", Bytes: key},
		".ca":  {Type: "CERTIFICATE", Bytes: a.root.Leaf.Raw},
	} {
		must(a.t, os.WriteFile(n.ConfigFile+suffix, pem.EncodeToMemory(block), 0o600))
	}
}

// onEveryNode gives each node a certificate in its own name, and these settings.
func (a *authority) onEveryNode(settings map[string]any) lab.Option {
	return lab.WithConfig(func(n *lab.Node, c lab.Config) {
		a.install(n, a.issue(n.Name, year))
		c.Set("ssl_options.certfile", n.ConfigFile+".pem")
		c.Set("ssl_options.keyfile", n.ConfigFile+".key")
		c.Set("ssl_options.cacertfile", n.ConfigFile+".ca")
		for key, value := range settings {
			c.Set(key, value)
		}
	})
}

// client trusts the authority, and shows its certificate whoever is asked for.
func (a *authority) client(own ...tls.Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: lab.VIP4.Addr().String()}
	config.RootCAs.AddCert(a.root.Leaf)
	if len(own) > 0 {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own[0], nil }
	}
	return config
}

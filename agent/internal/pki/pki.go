// Package pki turns the cookie into certificates for mutual TLS.
//
// Every node derives the same authority from the cookie and signs a fresh key
// for itself at each start. Whoever has the cookie can do the same, so an expiry
// date would protect nothing and would let a wrong clock split the cluster:
// the certificates have none.
package pki

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"math/big"
	"net/netip"
	"slices"
	"time"
)

const (
	// Both are part of the peer protocol: a change makes nodes strangers.
	keySalt   = "warren cluster authority 1"
	keyRounds = 100_000
	// everyNode is a name in every certificate. The node's own is the common name.
	everyNode = "node.warren.invalid"
)

// Credentials are a node's certificate and key, and the authority it trusts, in PEM.
type Credentials struct {
	Authority, Certificate, Key []byte

	pool *x509.CertPool
	pair tls.Certificate
}

// Authority signs with a cookie's key. While a cookie is being retired, it also
// trusts that one, and has it vouch for the new key. So two nodes accept each other
// if they have either cookie in common, and no change needs to be made on all at once.
type Authority struct {
	// keys has the current one first.
	keys []ed25519.PrivateKey
}

// NewAuthority takes the cookie, and then any that is being retired.
func NewAuthority(cookies ...[]byte) (*Authority, error) {
	a := new(Authority)
	for _, cookie := range cookies {
		seed, err := pbkdf2.Key(sha256.New, string(cookie), []byte(keySalt), keyRounds, ed25519.SeedSize)
		if err != nil {
			return nil, err
		}
		a.keys = append(a.keys, ed25519.NewKeyFromSeed(seed))
	}
	return a, nil
}

// Names tells the cookies apart by the start of their public keys.
func (a *Authority) Names() (names []string) {
	for _, key := range a.keys {
		names = append(names, hex.EncodeToString(key.Public().(ed25519.PublicKey)[:6]))
	}
	return names
}

// Secrets derives a key for some purpose from each cookie.
func (a *Authority) Secrets(purpose string) (secrets [][]byte) {
	for _, key := range a.keys {
		mac := hmac.New(sha256.New, key.Seed())
		mac.Write([]byte(purpose))
		secrets = append(secrets, mac.Sum(nil))
	}
	return secrets
}

// Issue makes the credentials of the node that is reached at host. Its
// certificate also bears any labels, for Demanding to check.
func (a *Authority) Issue(node, host string, labels ...string) (*Credentials, error) {
	authority := template("Warren cluster")
	authority.SerialNumber = big.NewInt(1)
	authority.IsCA, authority.BasicConstraintsValid, authority.KeyUsage = true, true, x509.KeyUsageCertSign

	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	own := template(node)
	own.KeyUsage = x509.KeyUsageDigitalSignature
	own.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	own.Subject.OrganizationalUnit = labels
	own.DNSNames = []string{everyNode}
	if ip, err := netip.ParseAddr(host); err == nil {
		own.IPAddresses = append(own.IPAddresses, ip.AsSlice())
	} else {
		own.DNSNames = append(own.DNSNames, host)
	}

	ownDER, err := x509.CreateCertificate(rand.Reader, own, authority, public, a.keys[0])
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	chain, roots := [][]byte{ownDER}, [][]byte{}
	for i, signer := range a.keys {
		root, err := x509.CreateCertificate(rand.Reader, authority, authority, signer.Public(), signer)
		if err != nil {
			return nil, err
		}
		if roots = append(roots, root); i > 0 {
			voucher, err := x509.CreateCertificate(rand.Reader, authority, authority, a.keys[0].Public(), signer)
			if err != nil {
				return nil, err
			}
			chain = append(chain, voucher)
		}
	}
	c := &Credentials{
		Authority:   inPEM("CERTIFICATE", roots...),
		Certificate: inPEM("CERTIFICATE", chain...),
		Key:         inPEM("PRIVATE KEY", keyDER),
		pool:        x509.NewCertPool(),
		pair:        tls.Certificate{Certificate: chain, PrivateKey: key},
	}
	c.pool.AppendCertsFromPEM(c.Authority)
	return c, nil
}

func inPEM(kind string, blocks ...[]byte) (text []byte) {
	for _, block := range blocks {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: block})...)
	}
	return text
}

func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Unix(0, 0),
		NotAfter:  time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC), // "never", by RFC 5280
	}
}

// TLS serves for both ends of a connection, and accepts any node of the cluster.
func (c *Credentials) TLS(protocols ...string) *tls.Config {
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{c.pair},
		RootCAs:      c.pool,
		ClientCAs:    c.pool,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ServerName:   everyNode,
		NextProtos:   protocols,

		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
}

// Demanding is TLS for a client that accepts only a server with the given label.
func (c *Credentials) Demanding(label string) *tls.Config {
	config := c.TLS()
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if !slices.Contains(state.PeerCertificates[0].Subject.OrganizationalUnit, label) {
			return errors.New("the server belongs to another cluster")
		}
		return nil
	}
	return config
}

// PeerName is the node at the other end of a finished handshake.
func PeerName(conn *tls.Conn) string {
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}

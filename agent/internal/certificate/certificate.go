// Package certificate loads, checks and renews what a node shows to TLS clients.
package certificate

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
)

const (
	maxFileBytes = 4 << 20

	certKey = "ssl_options.certfile"
	keyKey  = "ssl_options.keyfile"
	caKey   = "ssl_options.cacertfile"
)

// bundle is the files of [ssl_options] as they were read at one time.
type bundle struct {
	tls *tls.Config
	// chain is what clients are sent, the node's own certificate first.
	chain []*x509.Certificate
	// disorder says which certificate in certfile does not follow from the next.
	disorder error
}

// load fails only if no handshake could be made with the files.
func load(cfg *config.Config) (*bundle, error) {
	files := cfg.TLS
	chain, chainPEM, err := readCertificates(files.CertFile)
	if err != nil {
		return nil, cfg.Problem(certKey, "%w", err)
	}
	keyPEM, err := readFile(files.KeyFile)
	if err != nil {
		return nil, cfg.Problem(keyKey, "%w", err)
	}
	pair, err := tls.X509KeyPair(chainPEM, keyPEM)
	switch {
	case err == nil:
	case bytes.Contains(keyPEM, []byte("ENCRYPTED")):
		return nil, cfg.Problem(keyKey, "the key in %s is encrypted; decrypt it with `openssl pkey`, and let only warrend read it", files.KeyFile)
	case chain[0].IsCA && len(chain) > 1:
		return nil, cfg.Problem(certKey, "%s starts with the authority %q; put the server's own certificate first, and then each issuer",
			files.CertFile, chain[0].Subject)
	default:
		return nil, cfg.Problem(keyKey, "%s does not hold the key of %q (%w); name the PEM key that the certificate was made for",
			files.KeyFile, chain[0].Subject, err)
	}

	var authorities []*x509.Certificate
	if files.CACertFile != "" {
		if authorities, _, err = readCertificates(files.CACertFile); err != nil {
			return nil, cfg.Problem(caKey, "%w", err)
		}
	}
	b := &bundle{chain: completed(chain, authorities), disorder: checkOrder(chain)}
	for _, issuer := range b.chain[len(chain):] {
		pair.Certificate = append(pair.Certificate, issuer.Raw)
	}
	b.tls = serverConfig(pair, authorities, files)
	return b, nil
}

func serverConfig(pair tls.Certificate, authorities []*x509.Certificate, options config.TLS) *tls.Config {
	server := &tls.Config{
		MinVersion:   tls.VersionTLS12,
		Certificates: []tls.Certificate{pair},
		// Every connection is judged by the authorities that are trusted at the time.
		SessionTicketsDisabled: true,
	}
	if options.VerifyPeer {
		server.ClientAuth, server.ClientCAs = tls.VerifyClientCertIfGiven, x509.NewCertPool()
		for _, authority := range authorities {
			server.ClientCAs.AddCert(authority)
		}
	}
	if options.FailIfNoPeerCert {
		server.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return server
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; name a file that the user who runs warrend may read", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err == nil && len(text) > maxFileBytes {
		err = fmt.Errorf("%s is larger than 4 MiB", path)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; name a PEM file", err)
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), nil
}

func readCertificates(path string) (certificates []*x509.Certificate, text []byte, err error) {
	if text, err = readFile(path); err != nil {
		return nil, nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		parsed, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, nil, fmt.Errorf("certificate %d in %s cannot be read (%w); copy the file again", len(certificates)+1, path, err)
		}
		certificates = append(certificates, parsed)
	}
	// The decoder passes over what it cannot read, such as the end of a file that is still being written.
	if len(certificates) < bytes.Count(text, []byte("-----BEGIN CERTIFICATE-----")) {
		return nil, nil, fmt.Errorf("a certificate in %s is cut short or damaged; copy the file again", path)
	}
	if len(certificates) == 0 {
		return nil, nil, fmt.Errorf("%s holds no PEM certificate; convert it with `openssl x509` or `openssl pkcs12`", path)
	}
	return certificates, text, nil
}

func issued(issuer, subject *x509.Certificate) bool {
	if !bytes.Equal(issuer.RawSubject, subject.RawIssuer) {
		return false
	}
	err := issuer.CheckSignature(subject.SignatureAlgorithm, subject.RawTBSCertificate, subject.Signature)
	_, outdated := errors.AsType[x509.InsecureAlgorithmError](err) // that is for clients to judge
	return err == nil || outdated
}

func checkOrder(chain []*x509.Certificate) error {
	for i, issuer := range chain[1:] {
		if !issued(issuer, chain[i]) {
			return fmt.Errorf("%q is followed by %q, which did not issue it; put each issuer after the certificate that it signed",
				chain[i].Subject, issuer.Subject)
		}
	}
	return nil
}

// completed adds the intermediates that cacertfile holds, since RabbitMQ sends those too.
func completed(chain, authorities []*x509.Certificate) []*x509.Certificate {
	for {
		i := slices.IndexFunc(authorities, func(next *x509.Certificate) bool {
			return issued(next, chain[len(chain)-1]) && !issued(next, next) &&
				time.Now().Before(next.NotAfter) && !slices.ContainsFunc(chain, next.Equal)
		})
		if i < 0 {
			return chain
		}
		chain = append(chain, authorities[i])
	}
}

// flaw says why clients that check the chain would refuse it.
func (b *bundle) flaw(now time.Time) error {
	for _, link := range b.chain {
		if now.After(link.NotAfter) {
			return fmt.Errorf("%q expired on %s; renew it", link.Subject, date(link.NotAfter))
		}
		if now.Before(link.NotBefore) {
			return fmt.Errorf("%q is not valid before %s; wait until then, or correct the clock", link.Subject, date(link.NotBefore))
		}
	}
	return b.disorder
}

func (b *bundle) firstToExpire() *x509.Certificate {
	return slices.MinFunc(b.chain, func(x, y *x509.Certificate) int { return x.NotAfter.Compare(y.NotAfter) })
}

func (b *bundle) describe() *control.Certificate {
	sum := sha256.Sum256(b.chain[0].Raw)
	return &control.Certificate{Expires: b.firstToExpire().NotAfter.UTC(), SHA256: hex.EncodeToString(sum[:])}
}

func date(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

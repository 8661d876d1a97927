package certificate

import (
	"crypto/tls"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
)

// maxNotice is how long before its end a certificate is warned of. One that is
// short-lived is left alone until its last quarter, by when it is usually renewed.
const maxNotice = 30 * 24 * time.Hour

// Keeper holds the certificate in use.
type Keeper struct {
	current atomic.Pointer[bundle]
}

// Open accepts a certificate that has expired or whose chain is out of order,
// and leaves it to Warning to say so. Such a node still has its copy and its vote
// to give, and serves plain clients, and nobody may be there when it restarts.
func Open(cfg *config.Config) (*Keeper, error) {
	first, err := load(cfg)
	if err != nil {
		return nil, err
	}
	k := new(Keeper)
	k.current.Store(first)
	return k, nil
}

// Reload takes the files for new connections, unless anything is wrong with them.
func (k *Keeper) Reload(cfg *config.Config, now time.Time) error {
	next, err := load(cfg)
	if err != nil {
		return err
	}
	if err := next.flaw(now); err != nil {
		return cfg.Problem(certKey, "in %s, %w", cfg.TLS.CertFile, err)
	}
	k.current.Store(next)
	return nil
}

// TLS returns a server's configuration that follows each Reload.
func (k *Keeper) TLS() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return k.current.Load().tls, nil }}
}

// HTTPS is like TLS, but asks no client for a certificate.
func (k *Keeper) HTTPS() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return &k.current.Load().tls.Certificates[0], nil
		},
	}
}

// Describe identifies the certificate in use.
func (k *Keeper) Describe() *control.Certificate { return k.current.Load().describe() }

// Warning is a sentence about node's certificate, or empty if all is well.
func (k *Keeper) Warning(node string, now time.Time) string {
	b := k.current.Load()
	if err := b.flaw(now); err != nil {
		return fmt.Sprintf("TLS clients may refuse the certificate of %s: %v, and then run agentctl reload there", node, err)
	}
	if first := b.firstToExpire(); first.NotAfter.Sub(now) < min(maxNotice, first.NotAfter.Sub(first.NotBefore)/4) {
		return fmt.Sprintf("the certificate %q of %s expires on %s; renew it, and then run agentctl reload there",
			first.Subject, node, date(first.NotAfter))
	}
	return ""
}

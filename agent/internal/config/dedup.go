package config

import "net"

const (
	minDedupBytes, maxDedupBytes = 1 << 20, 16 << 30
	maxDedupUsers                = 64
)

// Dedup is the deduplication store.
type Dedup struct {
	// Address is as net.Listen takes it, or empty while the store is off.
	Address string
	TLS     bool
	// MaxBytes is zero for the broker's default.
	MaxBytes int
	// Users is empty if every user may log in.
	Users []string
}

// Listeners has the address, if there is one.
func (d Dedup) Listeners() []string {
	if d.Address == "" {
		return nil
	}
	return []string{d.Address}
}

// fillHost is for a port that was given without an address.
func (d *Dedup) fillHost(host string) {
	if given, port, err := net.SplitHostPort(d.Address); err == nil && given == "" {
		d.Address = net.JoinHostPort(host, port)
	}
}

func (c *Config) checkDedup() error {
	switch d := c.Dedup; {
	case d.Address == "" && (d.TLS || d.MaxBytes != 0 || len(d.Users) > 0):
		return c.Problem("dedup", "names no port, so the store is off; add %s", settings["dedup.port"].example("dedup.port"))
	case d.TLS && c.TLS.CertFile == "":
		return c.Problem("dedup.tls", "needs a certificate; add certfile and keyfile under [ssl_options]")
	case d.Address != "" && c.Clients.OnlyCertificates():
		return c.Problem("dedup.port", "the store's clients log in with passwords; add PLAIN to auth_mechanisms")
	}
	return nil
}

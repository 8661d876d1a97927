// Package config tells a program on a node's machine what it needs of warren.toml: where
// the daemon is, and how clients reach the cluster.
package config

import (
	"net/netip"
	"time"

	"github.com/warrenmq/warren/agent/internal/config"
)

// Config is a part of a checked configuration, with the defaults filled in.
type Config struct {
	// File is where it was read from, or empty when there was no file.
	File          string
	Node, DataDir string
	// Nodes has each node's address. It and VIPs are the file's, which the cluster may have changed since.
	Nodes map[string]string
	VIPs  []netip.Prefix

	DefaultUser, DefaultPass string
	// Listeners and TLSListeners are for AMQP. Balancers must send a PROXY header.
	Listeners, TLSListeners []string
	Balancers               []netip.Prefix
	// CertFile and KeyFile are the node's own.
	CertFile, KeyFile      string
	NeedsClientCertificate bool

	CookieFile string
	// HandoverTime is the longest that a planned failover may take, and FenceTime the longest that the fence devices may.
	HandoverTime, FenceTime time.Duration
}

// Load reads and checks a file. With no path it takes /etc/warren/warren.toml or, if that is missing, the defaults of a lone node.
func Load(path string) (*Config, error) {
	whole, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	c := &Config{
		File: whole.File, Node: whole.Node, DataDir: whole.DataDir, Nodes: whole.Nodes, VIPs: whole.VIP.Addresses,
		DefaultUser: whole.DefaultUser, DefaultPass: whole.DefaultPass,
		Listeners: whole.Listeners.TCP, TLSListeners: whole.Listeners.SSL, Balancers: whole.Clients.Balancers,
		CertFile: whole.TLS.CertFile, KeyFile: whole.TLS.KeyFile, NeedsClientCertificate: whole.TLS.FailIfNoPeerCert,
		CookieFile: whole.CookiePath(), HandoverTime: whole.HandoverTime(),
	}
	for _, device := range whole.Fence.Devices {
		c.FenceTime += 3 * device.Timeout // each is run for off, status and on
	}
	return c, nil
}

func (c *Config) paths() *config.Config {
	return &config.Config{File: c.File, DataDir: c.DataDir, CookieFile: c.CookieFile}
}

// ControlSocket is where the daemon listens for agentctl.
func (c *Config) ControlSocket() string { return c.paths().ControlSocket() }

// RetiringCookieFile holds the old cookie during a rotation.
func (c *Config) RetiringCookieFile() string { return c.paths().RetiringCookiePath() }

// ReadCookies returns the cluster's secret and then, during a rotation, the one that is being retired.
func (c *Config) ReadCookies() ([][]byte, error) { return c.paths().ReadCookies() }

// ReadCookieFile reads and checks any file that should hold a cookie.
func ReadCookieFile(path string) ([]byte, error) { return config.ReadCookieFile(path) }

// ReadText returns a file as UTF-8 with no byte order mark. Its errors leave naming the file to the caller.
func ReadText(path string, maxBytes int) ([]byte, error) { return config.ReadText(path, maxBytes) }

// Limit is an amount of memory or disk.
type Limit = config.Limit

// ParseMemoryWatermark reads vm_memory_high_watermark. The form is "absolute", "relative", or empty to leave that to the text.
func ParseMemoryWatermark(form, text string) (Limit, error) {
	return config.ParseMemoryWatermark(form, text)
}

// ParseDiskFreeLimit reads disk_free_limit, in the same forms.
func ParseDiskFreeLimit(form, text string) (Limit, error) {
	return config.ParseDiskFreeLimit(form, text)
}

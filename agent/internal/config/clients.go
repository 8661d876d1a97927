package config

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"time"
)

// Clients holds what AMQP clients are offered and held to. A zero field leaves
// the broker's default, and a negative duration turns its timer off.
type Clients struct {
	// Product is the server's name, as clients are told it.
	Product                                               string
	Heartbeat, HandshakeTimeout, ConsumerTimeout          time.Duration
	FrameMax, ChannelMax, MaxMessageBytes, MaxConnections int
	// Mechanisms are the ways to log in, of PLAIN, AMQPLAIN and EXTERNAL.
	Mechanisms []string
	// CertificateLoginFrom is the part of a certificate that EXTERNAL takes for the user's name.
	CertificateLoginFrom string
	// Balancers are the peers that must open each connection with a PROXY header.
	Balancers []netip.Prefix
}

// OnlyCertificates reports whether passwords are turned off.
func (c Clients) OnlyCertificates() bool {
	return len(c.Mechanisms) > 0 && !slices.ContainsFunc(c.Mechanisms, func(name string) bool { return name != "EXTERNAL" })
}

// TLS names the files behind the TLS listeners, and says what is asked of clients.
type TLS struct {
	// CertFile is empty when TLS is off. KeyFile may be the same file.
	CertFile, KeyFile, CACertFile string
	VerifyPeer, FailIfNoPeerCert  bool
}

const (
	off = time.Duration(-1)

	minFrameBytes      = 4096
	maxFrameBytes      = 128 << 10
	maxMessageBytes    = 512 << 20
	maxConsumerTimeout = 10 * 365 * 24 * time.Hour
	maxBalancers       = 256
	maxMechanisms      = 3
)

func readHeartbeat(value any) (time.Duration, error) {
	interval, ok := readTime(value, time.Second)
	switch {
	case !ok || interval%time.Second != 0 || interval > math.MaxUint16*time.Second:
		return 0, errors.New("must be whole seconds, from 0 to 65535 (the nodes' own heartbeat is set under [timeouts])")
	case interval == 0:
		return off, nil
	}
	return interval, nil
}

// The least time-outs catch a number that was meant as seconds.
func readHandshakeTimeout(value any) (time.Duration, error) {
	timeout, ok := readTime(value, time.Millisecond)
	if !ok || timeout < 100*time.Millisecond || timeout > maxTimeout {
		return 0, errors.New(`must be milliseconds or a time such as "10s", from 100ms to 1h`)
	}
	return timeout, nil
}

func readConsumerTimeout(value any) (time.Duration, error) {
	if isNone(value) {
		return off, nil
	}
	timeout, ok := readTime(value, time.Millisecond)
	if !ok || timeout < time.Second || timeout > maxConsumerTimeout {
		return 0, errors.New(`must be milliseconds or a time such as "30m", from a second to ten years, or "infinity"`)
	}
	return timeout, nil
}

func readChannelMax(value any) (int, error) {
	count, ok := readCount(value)
	switch {
	case !ok || count > math.MaxUint16:
		return 0, errors.New("must be a whole number up to 65535, which is also what 0 means")
	case count == 0:
		return math.MaxUint16, nil
	}
	return int(count), nil
}

func readConnectionMax(value any) (int, error) {
	if isNone(value) {
		return math.MaxInt32, nil
	}
	count, ok := readCount(value)
	if !ok || count == 0 || count > math.MaxInt32 {
		return 0, errors.New(`must be a whole number from 1 to 2147483647, or "infinity"`)
	}
	return int(count), nil
}

func readMechanisms(value any) ([]string, error) {
	mechanisms, err := readList(value, maxMechanisms, oneOf("PLAIN", "AMQPLAIN", "EXTERNAL"))
	if err == nil && len(mechanisms) == 0 {
		err = errors.New("is empty, so no client could log in")
	}
	return mechanisms, err
}

func readVerify(value any) (bool, error) {
	mode, err := oneOf("verify_peer", "verify_none")(value)
	return mode == "verify_peer", err
}

func readBalancers(value any) ([]netip.Prefix, error) {
	switch on, err := readBool(value); {
	case err != nil:
		return readList(value, maxBalancers, readNetwork)
	case on:
		return nil, errors.New("must list the load balancers, since whoever sends a PROXY header can claim any address")
	}
	return nil, nil
}

func readNetwork(value any) (netip.Prefix, error) {
	text, err := readString(value)
	if err != nil {
		return netip.Prefix{}, err
	}
	if ip, err := netip.ParseAddr(text); err == nil {
		return ip.Unmap().Prefix(ip.Unmap().BitLen())
	}
	network, err := netip.ParsePrefix(text)
	if err != nil || network.Addr().Is4In6() {
		return network, fmt.Errorf("%.80q is not an IP address or a network", text)
	}
	return network.Masked(), nil
}

// checkClients refuses settings that promise more security than they would give.
func (c *Config) checkClients() error {
	const verify = `verify = "verify_peer" under [ssl_options]`
	switch tls := c.TLS; {
	case len(c.Listeners.TCP)+len(c.Listeners.SSL) == 0:
		return c.Problem("listeners.tcp", "is empty, so no client could connect; add a port here, or turn TLS on with listeners.ssl and [ssl_options]")
	case tls.CertFile == "" && len(c.Listeners.SSL) > 0:
		return c.Problem("listeners.ssl", "needs a certificate; add certfile and keyfile under [ssl_options]")
	case tls.CertFile == "" && len(c.Listeners.HTTPS) > 0:
		return c.Problem("listeners.https", "needs a certificate; add certfile and keyfile under [ssl_options]")
	case tls.CertFile == "" && tls != TLS{}:
		return c.Problem("ssl_options", "names no certificate; add %s", settings["ssl_options.certfile"].example("certfile"))
	case tls.VerifyPeer && tls.CACertFile == "":
		return c.Problem("ssl_options.verify", "needs the authorities that sign clients' certificates; add %s",
			settings["ssl_options.cacertfile"].example("cacertfile"))
	case tls.FailIfNoPeerCert && !tls.VerifyPeer:
		return c.Problem("ssl_options.fail_if_no_peer_cert", "would do nothing, since clients are not asked for a certificate; add %s", verify)
	case slices.Contains(c.Clients.Mechanisms, "EXTERNAL") && !tls.VerifyPeer:
		return c.Problem("auth_mechanisms", "EXTERNAL needs clients' certificates; add %s", verify)
	case c.Clients.OnlyCertificates() && len(c.Listeners.SSL) == 0:
		return c.Problem("auth_mechanisms", "EXTERNAL works only over TLS, so no client could log in; add PLAIN, or a port to listeners.ssl")
	}
	return nil
}

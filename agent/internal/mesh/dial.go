package mesh

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/pki"
)

const (
	// deadAfterSilences is how long the kernel keeps a connection whose peer acknowledges nothing.
	deadAfterSilences = 6
	firstRedialWait   = 2 * time.Millisecond
)

// An idle link notices by these probes that its peer has lost power.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second}

// giveUpOnDeadPeer also holds for the sockets that a listener accepts.
func (m *Mesh) giveUpOnDeadPeer(_, _ string, raw syscall.RawConn) error {
	var setErr error
	err := raw.Control(func(fd uintptr) {
		setErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, deadAfterSilences*int(m.cfg.Silence.Milliseconds()))
	})
	return errors.Join(err, setErr)
}

// DialCommands connects to the handler that a peer gave to Run.
func (m *Mesh) DialCommands(ctx context.Context, name string) (net.Conn, error) {
	p := m.peer(name)
	if p == nil {
		return nil, fmt.Errorf("the cluster has no node named %q", name)
	}
	return m.dial(ctx, p.seat, commandProtocol)
}

// DialHost is DialCommands for whichever node is at host.
func (m *Mesh) DialHost(ctx context.Context, host string) (net.Conn, error) {
	conn, err := m.dial(ctx, gossip.Seat{Address: host}, commandProtocol)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// Reach checks that the named node answers at an address.
func (m *Mesh) Reach(ctx context.Context, name, address string) error {
	conn, err := m.dial(ctx, gossip.Seat{Name: name, Address: address}, commandProtocol)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

// dial takes any node for a seat with no name.
func (m *Mesh) dial(ctx context.Context, to gossip.Seat, protocol string) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, max(handshakeTimeout, m.cfg.Silence))
	defer cancel()
	raw, err := m.DialTCP(ctx, net.JoinHostPort(to.Address, strconv.Itoa(int(m.cfg.Port))))
	if err != nil {
		return nil, err
	}
	conn := tls.Client(&socket{Conn: raw}, m.security(protocol))
	err = conn.HandshakeContext(ctx)
	if _, foreign := errors.AsType[*tls.CertificateVerificationError](err); foreign {
		err = ErrOtherCookie
	} else if err == nil && to.Name != "" && pki.PeerName(conn) != to.Name {
		err = WrongNodeError{Name: pki.PeerName(conn)}
	}
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return conn, nil
}

// DialTCP connects to any port of a node, as the mesh does to the peer port.
func (m *Mesh) DialTCP(ctx context.Context, hostPort string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(hostPort)
	dialer := net.Dialer{KeepAliveConfig: keepAlive, Control: m.giveUpOnDeadPeer, LocalAddr: m.source(host)}
	return dialer.DialContext(ctx, "tcp", hostPort)
}

// source is the node's own address if that can reach host, so that its connections
// survive the removal of an address that it has moved from.
func (m *Mesh) source(host string) net.Addr {
	m.mu.Lock()
	defer m.mu.Unlock()
	own, _ := netip.ParseAddr(m.seat.Address)
	theirs, err := netip.ParseAddr(host)
	bound := slices.ContainsFunc(m.ports, func(p *port) bool { return p.address.Addr() == own })
	if err != nil || !bound || own.Is4() != theirs.Is4() || own.IsLoopback() {
		return nil
	}
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(own, 0))
}

// redial repeats a session until ctx or the peer's life ends. It is quick after
// one that worked, since a refusal then is the first sign of a crash.
func (m *Mesh) redial(ctx context.Context, p *peer, session func(context.Context, *peer) (worked bool)) {
	ctx, cancel := either(ctx, p.life)
	defer cancel()
	for wait := firstRedialWait; ; wait = min(2*wait, m.cfg.Heartbeat) {
		began := time.Now()
		if session(ctx, p) && time.Since(began) > m.cfg.Heartbeat {
			wait = firstRedialWait
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

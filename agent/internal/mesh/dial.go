package mesh

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/agent/internal/pki"
)

const (
	// deadAfterSilences is how long the kernel keeps a connection whose peer acknowledges nothing.
	deadAfterSilences = 6
	firstRedialWait   = 2 * time.Millisecond
)

// An idle link notices by these probes that its peer has lost power.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second}

// Listen opens the port that Run serves.
func (m *Mesh) Listen(ctx context.Context, address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAliveConfig: keepAlive, Control: m.giveUpOnDeadPeer}
	config.SetMultipathTCP(false) // which has no TCP_USER_TIMEOUT
	return config.Listen(ctx, "tcp", address)
}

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
	return m.dial(ctx, p, commandProtocol)
}

func (m *Mesh) dial(ctx context.Context, p *peer, protocol string) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, max(handshakeTimeout, m.cfg.Silence))
	defer cancel()
	dialer := net.Dialer{KeepAliveConfig: keepAlive, Control: m.giveUpOnDeadPeer}
	raw, err := dialer.DialContext(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(&socket{Conn: raw}, m.cfg.Credentials.TLS(protocol))
	if err = conn.HandshakeContext(ctx); err == nil && pki.PeerName(conn) != p.name {
		err = WrongNodeError{Name: pki.PeerName(conn)}
	}
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return conn, nil
}

// redial repeats a session until ctx ends. It is quick after one that worked,
// since a refusal then is the first sign of a crash.
func (m *Mesh) redial(ctx context.Context, session func() (worked bool)) {
	for wait := firstRedialWait; ; wait = min(2*wait, m.cfg.Heartbeat) {
		began := time.Now()
		if session() && time.Since(began) > m.cfg.Heartbeat {
			wait = firstRedialWait
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

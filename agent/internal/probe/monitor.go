package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
)

// Monitor tells the probe's connection from those of clients. The probe binds its
// socket before it connects, and no other can come from that address while it is
// open. So there is no account to delete, and no password to steal.
//
// A Monitor's zero value is ready, for one probe at a time.
type Monitor struct {
	expected atomic.Pointer[netip.AddrPort]
}

// Mark returns a listener that marks the probe's connection, for the layers above it.
func (m *Monitor) Mark(l net.Listener) net.Listener { return markingListener{l, m} }

type markingListener struct {
	net.Listener
	monitor *Monitor
}

func (l markingListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if expected := l.monitor.expected.Load(); err == nil && expected != nil && *expected == unmapped(socket.RemoteAddr().(*net.TCPAddr)) {
		return marked{socket}, nil
	}
	return socket, err
}

type marked struct{ net.Conn }

// FromMonitor is the mark that the broker and the PROXY listener look for.
func (marked) FromMonitor() {}

// Exempting returns a server's configuration that asks the probe for no certificate.
func Exempting(server *tls.Config) *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		config, err := server.GetConfigForClient(hello)
		if _, own := hello.Conn.(marked); own && err == nil {
			config = config.Clone()
			config.ClientAuth, config.SessionTicketsDisabled = tls.NoClientCert, true
		}
		return config, err
	}}
}

func unmapped(address *net.TCPAddr) netip.AddrPort {
	return netip.AddrPortFrom(address.AddrPort().Addr().Unmap(), uint16(address.Port))
}

// dial connects from the listener's own address, or over loopback if it has them all.
func (m *Monitor) dial(ctx context.Context, listener *net.TCPAddr) (net.Conn, error) {
	to := unmapped(listener)
	if to.Addr().IsUnspecified() { // Go listens on both families
		to = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), to.Port())
	}
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		var bindErr error
		err := raw.Control(func(fd uintptr) { bindErr = m.bind(int(fd), to.Addr()) })
		return errors.Join(err, bindErr)
	}}
	socket, err := dialer.DialContext(ctx, "tcp", to.String())
	if err != nil {
		m.expected.Store(nil)
		return nil, err
	}
	return heldConn{Conn: socket, close: sync.OnceValue(func() error {
		m.expected.Store(nil) // first, since the port is anyone's afterwards
		return socket.Close()
	})}, nil
}

type heldConn struct {
	net.Conn
	close func() error
}

func (c heldConn) Close() error { return c.close() }

func (m *Monitor) bind(fd int, ip netip.Addr) error {
	var address syscall.Sockaddr = &syscall.SockaddrInet6{Addr: ip.As16()}
	if ip.Is4() {
		address = &syscall.SockaddrInet4{Addr: ip.As4()}
	}
	if err := syscall.Bind(fd, address); err != nil {
		return err
	}
	bound, err := syscall.Getsockname(fd)
	switch bound := bound.(type) {
	case *syscall.SockaddrInet4:
		m.expected.Store(new(netip.AddrPortFrom(ip, uint16(bound.Port))))
	case *syscall.SockaddrInet6:
		m.expected.Store(new(netip.AddrPortFrom(ip, uint16(bound.Port))))
	}
	return err
}

// Package viplab sets the scene for tests of the floating address, without a daemon.
package viplab

import (
	"cmp"
	"log/slog"
	"net"
	"net/netip"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/test/internal/lab"
	"github.com/warrenmq/warren/vip"
)

// Rig is a client, and two hosts for an address to move between.
type Rig struct {
	*lab.Network
	Old, New *lab.Host
	t        testing.TB
}

// New makes a Rig that lasts as long as the test.
func New(t testing.TB) *Rig {
	t.Helper()
	network := lab.NewNetwork(t, 2)
	return &Rig{Network: network, Old: network.Hosts[0], New: network.Hosts[1], t: t}
}

// EachFamily runs a test for IPv4 and for IPv6, each on its own Rig.
func EachFamily(t *testing.T, test func(*testing.T, *Rig, netip.Prefix)) {
	t.Parallel()
	for name, address := range map[string]netip.Prefix{"IPv4": lab.VIP4, "IPv6": lab.VIP6} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, New(t), address)
		})
	}
}

// Must fails the test on an error.
func (r *Rig) Must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Open opens a Set on the host. Unless cfg says otherwise, its addresses outlive the test.
func (r *Rig) Open(host *lab.Host, cfg vip.Config) (set *vip.Set) {
	r.t.Helper()
	cfg.Lifetime = cmp.Or(cfg.Lifetime, time.Hour)
	cfg.Log = slog.New(slog.NewTextHandler(r.t.Output(), nil))
	r.Must(host.Do(func() (err error) {
		set, err = vip.Open(cfg)
		return err
	}))
	r.t.Cleanup(func() { r.Must(set.Close()) })
	return set
}

// TryOpen returns what vip.Open says to a thread that lacks a mask of capabilities.
func (r *Rig) TryOpen(host *lab.Host, cfg vip.Config, lacking uint32) error {
	r.t.Helper()
	return host.Do(func() error {
		header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
		var full [2]unix.CapUserData
		r.Must(unix.Capget(&header, &full[0]))
		fewer := full
		fewer[0].Effective &^= lacking
		r.Must(unix.Capset(&header, &fewer[0]))
		defer func() { r.Must(unix.Capset(&header, &full[0])) }()

		set, err := vip.Open(cfg)
		if err != nil {
			return err
		}
		return set.Close()
	})
}

// Connect makes idle connections from the client to an address of the server.
// It returns the client's ends, and the server's view of them.
func (r *Rig) Connect(server *lab.Host, ip netip.Addr, count int) (clients []net.Conn, seen []vip.Connection) {
	r.t.Helper()
	listener, err := server.Listen("tcp", netip.AddrPortFrom(ip, 5672).String())
	r.Must(err)
	defer listener.Close()
	for range count {
		client, err := r.Client.DialContext(r.t.Context(), "tcp", listener.Addr().String())
		r.Must(err)
		r.t.Cleanup(func() { client.Close() })
		accepted, err := listener.Accept()
		r.Must(err)
		r.t.Cleanup(func() { accepted.Close() })
		// A keep-alive probe would draw the reset by itself.
		r.Must(client.(*net.TCPConn).SetKeepAlive(false))
		clients = append(clients, client)
		seen = append(seen, vip.Connection{Local: addrPort(accepted.LocalAddr()), Remote: addrPort(accepted.RemoteAddr())})
	}
	return clients, seen
}

// Strand connects clients to the address on Old, and powers Old off. The Set
// that it returns is on New, which has never heard from the client.
func (r *Rig) Strand(address netip.Prefix, count int) ([]net.Conn, []vip.Connection, *vip.Set) {
	r.t.Helper()
	cfg := vip.Config{Addresses: []netip.Prefix{address}}
	predecessor := r.Open(r.Old, cfg)
	r.Must(predecessor.Acquire(nil))
	clients, stale := r.Connect(r.Old, address.Addr(), count)
	r.Old.PowerOff()
	r.Must(predecessor.Release())
	r.forgetClient(r.New)
	return clients, stale, r.Open(r.New, cfg)
}

// Source is the address that the host picks to reach another.
func (r *Rig) Source(host *lab.Host, to netip.Addr) netip.Addr {
	r.t.Helper()
	conn, err := host.DialContext(r.t.Context(), "udp", netip.AddrPortFrom(to, 9).String())
	r.Must(err)
	defer conn.Close()
	return addrPort(conn.LocalAddr()).Addr()
}

// Mapped is the form in which a dual-stack listener reports an IPv4 address.
func Mapped(end netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom16(end.Addr().As16()), end.Port())
}

func addrPort(end net.Addr) netip.AddrPort { return netip.MustParseAddrPort(end.String()) }

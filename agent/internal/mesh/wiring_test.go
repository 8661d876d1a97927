package mesh

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

func TestAFailedListenLeavesThePortOpen(t *testing.T) {
	neighbour, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer neighbour.Close()
	number := neighbour.Addr().(*net.TCPAddr).AddrPort().Port()
	own := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.2"), number)

	m := New(Config{Silence: time.Second}, gossip.Report{})
	defer m.Close()
	if err := m.Listen(own); err != nil {
		t.Fatal(err)
	}
	if m.Listen(netip.AddrPortFrom(netip.IPv4Unspecified(), number)) == nil {
		t.Fatal("all addresses were bound, though a neighbour has one")
	}
	conn, err := net.Dial("tcp", own.String())
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()
}

package test

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/test/internal/lab"
	"github.com/warrenmq/warren/test/internal/viplab"
	"github.com/warrenmq/warren/vip"
)

func TestVIPLeavesTheHostAsItWas(t *testing.T) {
	t.Parallel()
	r := viplab.New(t)
	addresses := []netip.Prefix{lab.VIP4, lab.VIP6, netip.MustParsePrefix("10.77.0.101/24"), netip.MustParsePrefix("fd77::3/64")}
	before := r.Tables(r.Old)
	set := r.Open(r.Old, vip.Config{Addresses: addresses})
	r.Must(set.Acquire(nil))
	r.Must(set.Renew())
	if held := set.Held(); !slices.Equal(held, addresses) {
		t.Fatalf("held %v, want %v", held, addresses)
	}
	for _, address := range addresses {
		r.Connect(r.Old, address.Addr(), 1)
	}
	// fd77::2 shares a longer prefix with the floating fd77::3 than with the host's fd77::1.
	for to, want := range map[netip.Addr]netip.Addr{r.New.IPv4: r.Old.IPv4, r.New.IPv6: r.Old.IPv6} {
		if got := r.Source(r.Old, to); got != want {
			t.Errorf("the host reaches %s from %s, not from its own %s", to, got, want)
		}
	}

	r.Must(set.Release())
	r.Must(set.Release())
	if set.Renew() == nil {
		t.Error("Renew succeeded after Release")
	}
	if after := r.Tables(r.Old); len(set.Held()) > 0 || after != before {
		t.Errorf("held %v; the addresses and routes were\n%s\nand are\n%s", set.Held(), before, after)
	}
}

func TestVIPOnASubnetOfItsOwn(t *testing.T) {
	t.Parallel()
	for floating, client := range map[string]string{"10.88.0.100/24": "10.88.0.200/24", "fd88::100/64": "fd88::200/64"} {
		r := viplab.New(t)
		address := netip.MustParsePrefix(floating)
		r.Add(r.Client, netip.MustParsePrefix(client), 0)
		before := r.Tables(r.Old)
		set := r.Open(r.Old, vip.Config{Addresses: []netip.Prefix{address}, Interface: lab.Interface})
		r.Must(set.Acquire(nil))
		r.Connect(r.Old, address.Addr(), 1)
		r.Must(set.Release())
		if after := r.Tables(r.Old); after != before {
			t.Errorf("the addresses and routes were\n%s\nand are\n%s", before, after)
		}
	}
}

func TestVIPLapsesUnlessRenewed(t *testing.T) {
	viplab.EachFamily(t, func(t *testing.T, r *viplab.Rig, address netip.Prefix) {
		other := netip.PrefixFrom(address.Addr().Next(), address.Bits())
		renewed := r.Open(r.Old, vip.Config{Addresses: []netip.Prefix{other}, Lifetime: 3 * time.Second})
		neglected := r.Open(r.Old, vip.Config{Addresses: []netip.Prefix{address}, Lifetime: 5 * time.Second})
		r.Must(renewed.Acquire(nil))
		r.Must(neglected.Acquire(nil))
		r.WaitFor("the address to lapse", func() bool {
			if !r.Old.Has(other.Addr()) {
				t.Fatal("the renewed address lapsed")
			}
			r.Must(renewed.Renew())
			return len(neglected.Held()) == 0
		})

		r.SetNeighbour(address.Addr(), r.New)
		r.Must(neglected.Renew())
		if !r.Old.Has(address.Addr()) {
			t.Error("Renew did not bring the address back")
		}
		r.WaitNeighbour(address.Addr(), r.Old)
	})
}

func TestVIPLeftoverIsRemoved(t *testing.T) {
	viplab.EachFamily(t, func(t *testing.T, r *viplab.Rig, address netip.Prefix) {
		r.Must(r.Open(r.Old, vip.Config{Addresses: []netip.Prefix{address}, Lifetime: time.Hour}).Acquire(nil))
		r.Open(r.Old, vip.Config{Addresses: []netip.Prefix{address}, Lifetime: time.Second})
		if r.Old.Has(address.Addr()) {
			t.Error("the leftover is still there")
		}
	})
}

func TestVIPSparesAnAddressConfiguredLater(t *testing.T) {
	viplab.EachFamily(t, func(t *testing.T, r *viplab.Rig, address netip.Prefix) {
		set := r.Open(r.Old, vip.Config{Addresses: []netip.Prefix{address}})
		r.Add(r.Old, address, 0)
		if set.Acquire(nil) == nil {
			t.Error("Acquire took a permanent address")
		}
		r.Must(set.Release())
		if !r.Old.Has(address.Addr()) {
			t.Error("the permanent address is gone")
		}
	})
}

func TestVIPRefusals(t *testing.T) {
	t.Parallel()
	r := viplab.New(t)
	r.Add(r.Old, netip.MustParsePrefix("10.99.0.1/24"), time.Hour)
	r.Add(r.Old, netip.MustParsePrefix("fd99::1/64"), time.Hour)
	r.AddDefaultRoute(r.Old)
	before := r.Tables(r.Old)
	for _, c := range []struct {
		addresses, link string
		lacking         uint32
		want            string
	}{
		{addresses: "10.77.0.1/24", want: "10.77.0.1 is configured permanently on eth0"},
		{addresses: "10.77.0.100/24 fd77::1/128", want: "ip address del fd77::1/64 dev eth0"},
		{addresses: "10.99.0.1/24", want: "is leased on eth0"},
		{addresses: "fd99::1/64", want: "is leased on eth0"},
		{addresses: "10.88.0.100/24", want: "name the interface"},
		{addresses: "10.77.0.100/24", link: "eth9", want: `"eth9"`},
		{addresses: "10.77.0.100/24 10.77.0.100/32", want: "listed twice"},
		{addresses: "224.0.0.1/24", want: "use a unicast address"},
		{addresses: "", want: "list from 1 to 64"},
		{addresses: "10.77.0.100/24", lacking: 1 << unix.CAP_NET_ADMIN, want: "needs CAP_NET_ADMIN"},
		{addresses: "fd77::100/64", lacking: 1 << unix.CAP_NET_ADMIN, want: "needs CAP_NET_ADMIN"},
		{addresses: "10.77.0.100/24", lacking: 1 << unix.CAP_NET_RAW, want: "needs CAP_NET_RAW"},
	} {
		cfg := vip.Config{Interface: c.link, Lifetime: 2 * time.Second}
		for address := range strings.FieldsSeq(c.addresses) {
			cfg.Addresses = append(cfg.Addresses, netip.MustParsePrefix(address))
		}
		if err := r.TryOpen(r.Old, cfg, c.lacking); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want an error with %q", c.addresses, err, c.want)
		}
	}
	if after := r.Tables(r.Old); after != before {
		t.Errorf("the addresses and routes were\n%s\nand are\n%s", before, after)
	}
}

func TestVIPMovesTheClientsNeighbourEntry(t *testing.T) {
	viplab.EachFamily(t, func(t *testing.T, r *viplab.Rig, address netip.Prefix) {
		set := r.Open(r.New, vip.Config{Addresses: []netip.Prefix{address}})
		r.SetNeighbour(address.Addr(), r.Old)
		r.Must(set.Acquire(nil))
		r.WaitNeighbour(address.Addr(), r.New)

		// As if a frozen predecessor had answered for the address.
		r.SetNeighbour(address.Addr(), r.Old)
		r.Must(set.Renew())
		r.WaitNeighbour(address.Addr(), r.New)

		r.Must(set.Release())
		if set.Renew() == nil || r.New.Has(address.Addr()) {
			t.Error("Renew undid Release")
		}
	})
}

func TestVIPTickleResetsAnIdleClient(t *testing.T) {
	viplab.EachFamily(t, func(t *testing.T, r *viplab.Rig, address netip.Prefix) {
		clients, stale, successor := r.Strand(address, 2)
		tickled, spared := clients[0], clients[1]
		r.Must(successor.Acquire([]vip.Connection{
			{Local: viplab.Mapped(stale[0].Local), Remote: viplab.Mapped(stale[0].Remote)},
			{Local: netip.AddrPortFrom(r.Old.IPv4, 5672), Remote: stale[1].Remote},
			{Local: stale[1].Local},
		}))
		wantVIPRead(t, tickled, time.Minute, syscall.ECONNRESET)
		wantVIPRead(t, spared, 1500*time.Millisecond, os.ErrDeadlineExceeded)
	})
}

func TestVIPTickleIsRepeated(t *testing.T) {
	viplab.EachFamily(t, func(t *testing.T, r *viplab.Rig, address netip.Prefix) {
		clients, stale, successor := r.Strand(address, 1)
		r.PinNeighbour(address.Addr(), r.Old) // so the first answer goes to the old MAC
		r.Must(successor.Acquire(stale))
		wantVIPRead(t, clients[0], 50*time.Millisecond, os.ErrDeadlineExceeded)
		r.SetNeighbour(address.Addr(), r.Old)
		r.Must(successor.Renew())
		wantVIPRead(t, clients[0], time.Minute, syscall.ECONNRESET)
	})
}

func TestVIPTicklesTenThousandConnections(t *testing.T) {
	viplab.EachFamily(t, func(t *testing.T, r *viplab.Rig, address netip.Prefix) {
		clients, live, successor := r.Strand(address, 500)
		// Clients that are gone come first, and their tickles pile up in the kernel.
		var stale []vip.Connection
		absent := address.Addr()
		for range 50 {
			absent = absent.Next()
			for port := range uint16(190) {
				stale = append(stale, vip.Connection{Local: live[0].Local, Remote: netip.AddrPortFrom(absent, 40000+port)})
			}
		}
		r.Must(successor.Acquire(append(stale, live...)))
		for _, client := range clients {
			wantVIPRead(t, client, time.Minute, syscall.ECONNRESET)
		}
	})
}

func wantVIPRead(t *testing.T, conn net.Conn, within time.Duration, want error) {
	t.Helper()
	if err := conn.SetReadDeadline(time.Now().Add(within)); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, want) {
		t.Fatalf("read: got %v, want %v", err, want)
	}
}

func BenchmarkVIPAcquireAndRelease(b *testing.B) {
	r := viplab.New(b)
	set := r.Open(r.Old, vip.Config{Addresses: []netip.Prefix{lab.VIP4, lab.VIP6}})
	var acquiring time.Duration
	for b.Loop() {
		start := time.Now()
		r.Must(set.Acquire(nil))
		acquiring += time.Since(start)
		r.Must(set.Release())
	}
	b.ReportMetric(float64(acquiring.Microseconds())/float64(b.N), "µs/acquire")
}

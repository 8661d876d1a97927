package lab

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
)

// silenceFor is how long a test listens before it concludes that nothing comes.
const silenceFor = 200 * time.Millisecond

func listen(t *testing.T, hosts ...*Host) {
	t.Helper()
	for _, host := range hosts {
		listener, err := host.Listen("tcp", ":7000")
		must(t, "listen", err)
		t.Cleanup(func() { listener.Close() })
	}
}

func dial(from *Host, to netip.Addr, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return from.DialContext(ctx, "tcp", netip.AddrPortFrom(to, 7000).String())
}

func wantReach(t *testing.T, from, to *Host) {
	t.Helper()
	for _, ip := range []netip.Addr{to.IPv4, to.IPv6} {
		// A look-up of the neighbour that began during a cut can still fail.
		must(t, from.Name+" reaches "+ip.String(), retry(func() error {
			conn, err := dial(from, ip, patience)
			if err != nil {
				return err
			}
			return conn.Close()
		}))
	}
}

func wantSilence(t *testing.T, from, to *Host) {
	t.Helper()
	for _, ip := range []netip.Addr{to.IPv4, to.IPv6} {
		_, err := dial(from, ip, silenceFor)
		if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() {
			t.Fatalf("%s dialled %s: got %v, want a time-out", from.Name, ip, err)
		}
	}
}

func TestCutsDropOnlyWhatTheyName(t *testing.T) {
	t.Parallel()
	network := NewNetwork(t, 3)
	n1, n2, n3 := network.Hosts[0], network.Hosts[1], network.Hosts[2]
	listen(t, n1, n2, n3)

	network.CutLink(n1, n2)
	wantSilence(t, n1, n2)
	wantSilence(t, n2, n1)
	neighbours, err := within(n1.ns.Load(), func() ([]netlink.Neigh, error) { return netlink.NeighList(0, netlink.FAMILY_ALL) })
	must(t, "list neighbours", err)
	for _, neighbour := range neighbours {
		if neighbour.HardwareAddr.String() == n2.MAC.String() {
			t.Errorf("n1 learnt %v across the cut", neighbour)
		}
	}
	wantReach(t, n1, n3)
	wantReach(t, n2, n3)

	n3.Isolate()
	wantSilence(t, n1, n3)
	wantSilence(t, n3, n2)
	wantReach(t, network.Client, n3)

	network.Heal()
	wantReach(t, n1, n2)
	wantReach(t, n3, n1)
}

func TestPowerOffIsSilentAndForgets(t *testing.T) {
	t.Parallel()
	network := NewNetwork(t, 1)
	host := network.Hosts[0]
	must(t, "add an address", host.Do(func() error {
		link, err := netlink.LinkByName(Interface)
		if err != nil {
			return err
		}
		return netlink.AddrAdd(link, &netlink.Addr{IPNet: netlink.NewIPNet(VIP4.Addr().AsSlice())})
	}))
	listener, err := host.Listen("tcp", ":7000")
	must(t, "listen", err)
	conn, err := dial(network.Client, VIP4.Addr(), patience)
	must(t, "dial", err)
	defer conn.Close()

	host.PowerOff()
	listener.Close() // would reset the connection
	must(t, "set a deadline", conn.SetReadDeadline(time.Now().Add(silenceFor)))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read from a host that is off: got %v, want silence", err)
	}

	host.PowerOn()
	if host.Has(VIP4.Addr()) || !host.Has(host.IPv4) {
		t.Error("the host came back with other addresses than its own")
	}
	listen(t, host)
	wantReach(t, network.Client, host)
}

func TestCommandRunsOnItsHost(t *testing.T) {
	t.Parallel()
	host := NewNetwork(t, 1).Hosts[0]
	output, err := host.Command("cat", "/proc/net/fib_trie").Output()
	must(t, "cat", err)
	if !strings.Contains(string(output), host.IPv4.String()) {
		t.Errorf("the command did not see %s in:\n%s", host.IPv4, output)
	}
}

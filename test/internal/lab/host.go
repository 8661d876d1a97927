package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"

	"github.com/prometheus/procfs"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Interface is the name of every host's link to the bridge.
const Interface = "eth0"

// Host is one machine's network stack. Its port on the bridge bears its name.
type Host struct {
	Name       string
	IPv4, IPv6 netip.Addr
	MAC        net.HardwareAddr

	network *Network
	ns      atomic.Pointer[namespace]
	off     atomic.Bool
}

func (n *Network) newHost(name string, number int) *Host {
	n.t.Helper()
	h := &Host{
		Name:    name,
		IPv4:    netip.AddrFrom4([4]byte{10, 77, 0, byte(number)}),
		IPv6:    netip.MustParseAddr(fmt.Sprint("fd77::", number)),
		MAC:     net.HardwareAddr{0x02, 0x77, 0, 0, 0, byte(number)},
		network: n,
	}
	must(n.t, "make host "+name, h.boot())
	n.t.Cleanup(func() { h.ns.Load().close() })
	return h
}

// boot gives the host a fresh namespace, and returns once its link passes frames.
func (h *Host) boot() error {
	ns, err := newNamespace()
	if err != nil {
		return err
	}
	if old := h.ns.Swap(ns); old != nil {
		old.close()
	}
	hub := h.network.hub
	if err := hub.do(func() error { return h.plugIn(ns) }); err != nil {
		return err
	}
	if err := ns.do(h.configure); err != nil {
		return err
	}
	return retry(func() error { return errors.Join(isUp(ns, Interface), isUp(hub, h.Name), ns.do(h.receivesIPv6)) })
}

func (h *Host) plugIn(ns *namespace) error {
	port := netlink.NewVeth(netlink.NewLinkAttrs())
	port.Name, port.MasterIndex = h.Name, h.network.bridgeIndex
	port.PeerName, port.PeerHardwareAddr, port.PeerNamespace = Interface, h.MAC, netlink.NsFd(ns.handle)
	if err := netlink.LinkAdd(port); err != nil {
		return fmt.Errorf("add a veth pair: %w", err)
	}
	return netlink.LinkSetUp(port)
}

func (h *Host) configure() error {
	// Duplicate address detection would keep IPv6 unusable for a second or two.
	for _, scope := range []string{"all", Interface} {
		if err := setSysctl("net/ipv6/conf/"+scope+"/accept_dad", "0"); err != nil {
			return err
		}
	}
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	link, err := netlink.LinkByName(Interface)
	if err != nil {
		return err
	}
	return errors.Join(
		netlink.LinkSetUp(loopback),
		netlink.LinkSetUp(link),
		netlink.AddrAdd(link, &netlink.Addr{IPNet: &net.IPNet{IP: h.IPv4.AsSlice(), Mask: net.CIDRMask(VIP4.Bits(), 32)}}),
		netlink.AddrAdd(link, &netlink.Addr{IPNet: &net.IPNet{IP: h.IPv6.AsSlice(), Mask: net.CIDRMask(VIP6.Bits(), 128)}, Flags: unix.IFA_F_NODAD}),
	)
}

// receivesIPv6 succeeds once a kernel worker has added the address's local route.
func (h *Host) receivesIPv6() error {
	routes, err := netlink.RouteGet(h.IPv6.AsSlice())
	if err == nil && routes[0].Type != unix.RTN_LOCAL {
		return fmt.Errorf("%s is not yet local to %s", h.IPv6, h.Name)
	}
	return err
}

func isUp(ns *namespace, name string) error {
	return ns.do(func() error {
		link, err := netlink.LinkByName(name)
		if err == nil && link.Attrs().OperState != netlink.OperUp {
			return fmt.Errorf("link %s is %s", name, link.Attrs().OperState)
		}
		return err
	})
}

// PowerOff makes the host fall silent: no reset or goodbye gets out. Its
// processes and sockets are the caller's to end.
func (h *Host) PowerOff() {
	h.network.t.Helper()
	if h.off.Swap(true) {
		return
	}
	h.network.note("powering off %s", h.Name)
	must(h.network.t, "power off "+h.Name, h.onPort(netlink.LinkSetDown))
}

// PowerOn brings back a host that is off, with the same MAC and addresses and
// nothing else of its past.
func (h *Host) PowerOn() {
	h.network.t.Helper()
	if !h.off.Load() {
		return
	}
	must(h.network.t, "unplug "+h.Name, h.onPort(netlink.LinkDel))
	must(h.network.t, "power on "+h.Name, h.boot())
	h.off.Store(false)
}

func (h *Host) onPort(act func(netlink.Link) error) error {
	return h.network.hub.do(func() error {
		port, err := netlink.LinkByName(h.Name)
		if err != nil {
			return err
		}
		return act(port)
	})
}

// Do calls f inside the host's namespace. Sockets that f opens stay there, but
// goroutines that it starts are outside.
func (h *Host) Do(f func() error) error { return h.ns.Load().do(f) }

// DialContext connects from the host. The address must be an IP and a port,
// since a name would be looked up and dialled from outside the lab.
func (h *Host) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if _, err := netip.ParseAddrPort(address); err != nil {
		return nil, fmt.Errorf("dial %q: the lab takes only an IP address and a port: %w", address, err)
	}
	return within(h.ns.Load(), func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) })
}

// Listen is net.Listen on the host.
func (h *Host) Listen(network, address string) (net.Listener, error) {
	return within(h.ns.Load(), func() (net.Listener, error) { return net.Listen(network, address) })
}

// Command is exec.Command on the host.
func (h *Host) Command(name string, args ...string) *Cmd { return h.ns.Load().command(name, args...) }

// processes are those in the host's namespace, other than the test's own.
func (h *Host) processes() procfs.Procs {
	own := h.ns.Load().inode()
	if own == 0 {
		return nil
	}
	all, _ := procfs.AllProcs()
	return slices.DeleteFunc(all, func(process procfs.Proc) bool {
		var ns unix.Stat_t
		return process.PID == os.Getpid() || unix.Stat(fmt.Sprintf("/proc/%d/ns/net", process.PID), &ns) != nil || ns.Ino != own
	})
}

// Has reports whether the host is on, and its kernel has the address.
func (h *Host) Has(ip netip.Addr) bool {
	h.network.t.Helper()
	if h.off.Load() {
		return false
	}
	var entries []netlink.Addr
	must(h.network.t, "list the addresses of "+h.Name, retry(func() error { // a change interrupts the listing
		return h.Do(func() (err error) {
			entries, err = netlink.AddrList(nil, netlink.FAMILY_ALL)
			return err
		})
	}))
	return slices.ContainsFunc(entries, func(entry netlink.Addr) bool { return entry.IP.Equal(ip.AsSlice()) })
}

package viplab

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/test/internal/lab"
)

func (r *Rig) onLink(host *lab.Host, f func(netlink.Link) error) {
	r.t.Helper()
	r.Must(host.Do(func() error {
		link, err := netlink.LinkByName(lab.Interface)
		if err != nil {
			return err
		}
		return f(link)
	}))
}

// Add gives the host an address as a DHCP client would, or with no lease as an administrator would.
func (r *Rig) Add(host *lab.Host, address netip.Prefix, lease time.Duration) {
	r.t.Helper()
	entry, err := netlink.ParseAddr(address.String())
	r.Must(err)
	entry.Flags = unix.IFA_F_NODAD
	entry.ValidLft, entry.PreferedLft = int(lease.Seconds()), int(lease.Seconds())
	r.onLink(host, func(link netlink.Link) error { return netlink.AddrAdd(link, entry) })
}

// AddDefaultRoute gives the host one for IPv4 that has no gateway.
func (r *Rig) AddDefaultRoute(host *lab.Host) {
	r.t.Helper()
	r.onLink(host, func(link netlink.Link) error {
		everywhere := &net.IPNet{IP: net.IPv4zero, Mask: net.CIDRMask(0, 32)}
		return netlink.RouteAdd(&netlink.Route{Dst: everywhere, LinkIndex: link.Attrs().Index, Scope: netlink.SCOPE_LINK})
	})
}

// Tables describes the host's addresses and routes, except link-local ones, which come by themselves.
func (r *Rig) Tables(host *lab.Host) string {
	r.t.Helper()
	var lines []string
	r.onLink(host, func(link netlink.Link) error {
		addresses, addressErr := netlink.AddrList(link, netlink.FAMILY_ALL)
		for _, a := range addresses {
			lines = append(lines, fmt.Sprintf("address %s flags %#x", a.IPNet, a.Flags))
		}
		routes, routeErr := netlink.RouteList(link, netlink.FAMILY_ALL)
		for _, route := range routes {
			lines = append(lines, fmt.Sprintf("route %s source %s metric %d", route.Dst, route.Src, route.Priority))
		}
		return errors.Join(addressErr, routeErr)
	})
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "fe80:") }), "\n")
}

// SetNeighbour makes the client believe that the host has ip.
func (r *Rig) SetNeighbour(ip netip.Addr, host *lab.Host) {
	r.t.Helper()
	r.setNeighbour(ip, host, netlink.NUD_REACHABLE)
}

// PinNeighbour is SetNeighbour, and makes the client deaf to announcements until the next SetNeighbour.
func (r *Rig) PinNeighbour(ip netip.Addr, host *lab.Host) {
	r.t.Helper()
	r.setNeighbour(ip, host, netlink.NUD_PERMANENT)
}

func (r *Rig) setNeighbour(ip netip.Addr, host *lab.Host, state int) {
	r.t.Helper()
	r.onLink(r.Client, func(link netlink.Link) error {
		return netlink.NeighSet(&netlink.Neigh{LinkIndex: link.Attrs().Index, State: state, IP: ip.AsSlice(), HardwareAddr: host.MAC})
	})
}

// NeighbourIs reports whether the client believes that the host has ip.
func (r *Rig) NeighbourIs(ip netip.Addr, host *lab.Host) (is bool) {
	r.t.Helper()
	r.onLink(r.Client, func(link netlink.Link) error {
		entries, err := netlink.NeighList(link.Attrs().Index, netlink.FAMILY_ALL)
		is = slices.ContainsFunc(entries, func(n netlink.Neigh) bool { return n.IP.Equal(ip.AsSlice()) && bytes.Equal(n.HardwareAddr, host.MAC) })
		return err
	})
	return is
}

// WaitNeighbour waits for NeighbourIs. The client sends nothing, so only an announcement can bring that about.
func (r *Rig) WaitNeighbour(ip netip.Addr, host *lab.Host) {
	r.t.Helper()
	r.WaitFor(fmt.Sprintf("the client to find %s at %s", ip, host.Name), func() bool { return r.NeighbourIs(ip, host) })
}

// forgetClient makes the host forget the client's MAC.
func (r *Rig) forgetClient(host *lab.Host) {
	r.t.Helper()
	r.onLink(host, func(link netlink.Link) error {
		for _, ip := range []netip.Addr{r.Client.IPv4, r.Client.IPv6} {
			err := netlink.NeighDel(&netlink.Neigh{LinkIndex: link.Attrs().Index, IP: ip.AsSlice()})
			if err != nil && !errors.Is(err, unix.ENOENT) {
				return err
			}
		}
		return nil
	})
}

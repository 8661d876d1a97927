package lab

import (
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
)

// AddAddress gives the host one more IPv4 address, until it is powered off.
func (h *Host) AddAddress(address netip.Prefix) {
	h.network.t.Helper()
	h.network.note("adding %s to %s", address, h.Name)
	must(h.network.t, "add an address to "+h.Name, h.onAddress(address, netlink.AddrAdd))
}

// RemoveAddress takes one away, and leaves the others of its subnet.
func (h *Host) RemoveAddress(address netip.Prefix) {
	h.network.t.Helper()
	h.network.note("removing %s from %s", address, h.Name)
	must(h.network.t, "remove an address from "+h.Name, h.onAddress(address, netlink.AddrDel))
}

func (h *Host) onAddress(address netip.Prefix, act func(netlink.Link, *netlink.Addr) error) error {
	return h.Do(func() error {
		if err := setSysctl("net/ipv4/conf/"+Interface+"/promote_secondaries", "1"); err != nil {
			return err
		}
		link, err := netlink.LinkByName(Interface)
		if err != nil {
			return err
		}
		return act(link, &netlink.Addr{IPNet: &net.IPNet{IP: address.Addr().AsSlice(), Mask: net.CIDRMask(address.Bits(), 32)}})
	})
}

// Package ifaddr puts floating addresses on interfaces, through netlink.
package ifaddr

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Table is the floating part of the kernel's address table. It is not safe for
// concurrent use.
type Table struct {
	kernel          *netlink.Handle
	addresses       []address
	lifetimeSeconds int
}

// address is one floating address and where it goes.
type address struct {
	prefix netip.Prefix
	// link is a name, since a VLAN or bond that is made again has a new index.
	link string
	// needsRoute is set when the host has no route of its own to the subnet.
	needsRoute bool
}

// Placement is an address that the kernel has.
type Placement struct {
	IP        netip.Addr
	LinkIndex int
	MAC       net.HardwareAddr
	// Added is set when the kernel did not have it before.
	Added bool
}

// Open finds each address's interface, unless link names it, and removes leftovers.
func Open(prefixes []netip.Prefix, link string, lifetime time.Duration, log *slog.Logger) (*Table, error) {
	kernel, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, fmt.Errorf("open a netlink socket: %w", err)
	}
	t := &Table{kernel: kernel, lifetimeSeconds: int((lifetime + time.Second - 1) / time.Second)}
	if err := t.prepare(prefixes, link, log); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Table) prepare(prefixes []netip.Prefix, link string, log *slog.Logger) error {
	present, err := t.present()
	if err != nil {
		return err
	}
	for _, prefix := range prefixes {
		if err := t.refuseHostsOwn(present[prefix.Addr()]); err != nil {
			return err
		}
		a, err := t.locate(prefix, link)
		if err != nil {
			return err
		}
		t.addresses = append(t.addresses, a)
	}
	if err := t.checkPermission(); err != nil {
		return err
	}
	if err := t.Drop(); err != nil {
		return err
	}
	for _, prefix := range prefixes {
		if len(present[prefix.Addr()]) > 0 {
			log.Info("removed a leftover floating address", "address", prefix.Addr())
		}
	}
	return nil
}

// Hold adds every address, or starts its lifetime afresh. It returns those for
// which that worked, with an error for the others.
func (t *Table) Hold() ([]Placement, error) {
	present, err := t.present()
	if err != nil {
		return nil, err
	}
	var placed []Placement
	var failures error
	for _, a := range t.addresses {
		placement, err := t.hold(a, present[a.prefix.Addr()])
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		placed = append(placed, placement)
	}
	t.awaitDelivery(placed)
	return placed, failures
}

func (t *Table) hold(a address, present []netlink.Addr) (Placement, error) {
	if err := t.refuseHostsOwn(present); err != nil {
		return Placement{}, err
	}
	link, err := t.linkNamed(a.link)
	if err != nil {
		return Placement{}, err
	}
	ip := a.prefix.Addr()
	// A host-length address is in nobody's subnet, so it cannot become IPv4's
	// primary address, whose removal takes the others along. IPv6 avoids as a
	// source an address whose preferred lifetime is over.
	entry := &netlink.Addr{IPNet: netlink.NewIPNet(ip.AsSlice()), ValidLft: t.lifetimeSeconds, PreferedLft: 0}
	if ip.Is6() {
		entry.Flags = unix.IFA_F_NODAD | unix.IFA_F_NOPREFIXROUTE
	}
	if err := t.kernel.AddrReplace(link, entry); errors.Is(err, unix.EACCES) {
		return Placement{}, fmt.Errorf("add %s to %s: IPv6 is off there: set its disable_ipv6 sysctl to 0 (%w)", ip, a.link, err)
	} else if err != nil {
		return Placement{}, fmt.Errorf("add %s to %s: %w", ip, a.link, err)
	}
	if a.needsRoute {
		if err := t.kernel.RouteReplace(subnetRoute(a.prefix, link)); err != nil {
			return Placement{}, fmt.Errorf("add a route to %s on %s: %w", a.prefix.Masked(), a.link, err)
		}
	}
	return Placement{IP: ip, LinkIndex: link.Attrs().Index, MAC: link.Attrs().HardwareAddr, Added: len(present) == 0}, nil
}

// Drop removes every address that is present and is not the host's own.
func (t *Table) Drop() error {
	present, err := t.present()
	if err != nil {
		return err
	}
	var failures error
	for _, a := range t.addresses {
		for _, entry := range present[a.prefix.Addr()] {
			if t.isHostsOwn(entry) {
				continue
			}
			err := t.kernel.AddrDel(nil, &netlink.Addr{IPNet: entry.IPNet, Peer: entry.Peer, LinkIndex: entry.LinkIndex})
			if err != nil && !errors.Is(err, unix.EADDRNOTAVAIL) { // it may just have lapsed
				failures = errors.Join(failures, fmt.Errorf("remove %s: %w", entry.IP, err))
			}
		}
		if a.needsRoute {
			failures = errors.Join(failures, t.dropRoute(a))
		}
	}
	return failures
}

// Held returns the addresses that the kernel has.
func (t *Table) Held() ([]netip.Prefix, error) {
	present, err := t.present()
	var held []netip.Prefix
	for _, a := range t.addresses {
		if len(present[a.prefix.Addr()]) > 0 {
			held = append(held, a.prefix)
		}
	}
	return held, err
}

// Close leaves the addresses as they are.
func (t *Table) Close() { t.kernel.Close() }

package ifaddr

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	maxDumpTries    = 10
	maxDeliveryWait = 20 * time.Millisecond
)

// dump repeats a listing that a concurrent change has made unreliable.
func dump[Entry any](list func(netlink.Link, int) ([]Entry, error), family int) (entries []Entry, err error) {
	for range maxDumpTries {
		if entries, err = list(nil, family); !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return entries, err
}

// present lists all the host's addresses. One IP may be there several times,
// with different lengths or interfaces.
func (t *Table) present() (map[netip.Addr][]netlink.Addr, error) {
	entries, err := dump(t.kernel.AddrList, netlink.FAMILY_ALL)
	if err != nil {
		return nil, fmt.Errorf("list this host's addresses: %w", err)
	}
	byIP := make(map[netip.Addr][]netlink.Addr, len(entries))
	for _, entry := range entries {
		if ip, ok := netip.AddrFromSlice(entry.IP); ok {
			byIP[ip] = append(byIP[ip], entry)
		}
	}
	return byIP, nil
}

// isHostsOwn tells an address that was configured, or leased by DHCP or SLAAC,
// from a floating one, which is never preferred for long.
func (t *Table) isHostsOwn(entry netlink.Addr) bool {
	secondary := entry.IP.To4() != nil && entry.Flags&unix.IFA_F_SECONDARY != 0
	leased := !secondary && uint32(entry.PreferedLft) > uint32(t.lifetimeSeconds)
	return leased || entry.Flags&unix.IFA_F_PERMANENT != 0
}

func (t *Table) refuseHostsOwn(entries []netlink.Addr) error {
	for _, entry := range entries {
		if !t.isHostsOwn(entry) {
			continue
		}
		link, err := t.kernel.LinkByIndex(entry.LinkIndex)
		if err != nil {
			return fmt.Errorf("find the interface of %s: %w", entry.IP, err)
		}
		how, name := "leased", link.Attrs().Name
		if entry.Flags&unix.IFA_F_PERMANENT != 0 {
			how = "configured permanently"
		}
		return fmt.Errorf("%s is %s on %s, so it may be this host's own address: choose an unused one to float, or remove it with `ip address del %s dev %s`",
			entry.IP, how, name, entry.IPNet, name)
	}
	return nil
}

// checkPermission asks to remove an address from an interface that cannot
// exist. That meets the kernel's real check, user namespaces included, and
// changes nothing.
func (t *Table) checkPermission() error {
	err := t.kernel.AddrDel(nil, &netlink.Addr{IPNet: netlink.NewIPNet(t.addresses[0].prefix.Addr().AsSlice()), LinkIndex: 0})
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("holding a floating address needs CAP_NET_ADMIN: run as root, or with AmbientCapabilities=CAP_NET_ADMIN CAP_NET_RAW (%w)", err)
	}
	return nil
}

// awaitDelivery waits for the local route of each new IPv6 address. Even
// without duplicate address detection a kernel worker adds it a moment later,
// and a client that was told of the move sooner would lose its first packet.
func (t *Table) awaitDelivery(placed []Placement) {
	deadline := time.Now().Add(maxDeliveryWait)
	for _, p := range placed {
		for p.Added && p.IP.Is6() && !t.isLocal(p.IP) && time.Now().Before(deadline) {
			time.Sleep(50 * time.Microsecond)
		}
	}
}

func (t *Table) isLocal(ip netip.Addr) bool {
	routes, err := t.kernel.RouteGet(ip.AsSlice())
	return err == nil && len(routes) > 0 && routes[0].Type == unix.RTN_LOCAL
}

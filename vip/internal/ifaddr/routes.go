package ifaddr

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// routeMetric marks the routes that this package adds. It is high, so that
// they neither replace nor outrank one of the host's.
const routeMetric = 5_672_000

// locate decides where prefix goes: on the named link, or else on the one that
// reaches it without a gateway.
func (t *Table) locate(prefix netip.Prefix, name string) (address, error) {
	ip := net.IP(prefix.Addr().AsSlice())
	routes, err := dump(t.kernel.RouteList, nl.GetIPFamily(ip))
	if err != nil {
		return address{}, fmt.Errorf("list this host's routes: %w", err)
	}
	direct := slices.DeleteFunc(routes, func(r netlink.Route) bool {
		onLink := r.Type == unix.RTN_UNICAST && r.LinkIndex != 0 && r.Gw == nil && r.Via == nil
		return !onLink || r.Priority == routeMetric || r.Dst == nil || !r.Dst.Contains(ip)
	})

	if name != "" {
		link, err := t.linkNamed(name)
		if err != nil {
			return address{}, err
		}
		routed := slices.ContainsFunc(direct, func(r netlink.Route) bool { return r.LinkIndex == link.Attrs().Index })
		return address{prefix: prefix, link: name, needsRoute: !routed && !prefix.IsSingleIP()}, nil
	}
	// A default route with no gateway, as into a tunnel, would take any mistyped address.
	direct = slices.DeleteFunc(direct, func(r netlink.Route) bool { return prefixBits(r) == 0 })
	if len(direct) == 0 {
		return address{}, fmt.Errorf("no interface of this host is on the network of %s: correct the address, or name the interface", prefix)
	}
	best := slices.MinFunc(direct, func(a, b netlink.Route) int {
		return cmp.Or(cmp.Compare(prefixBits(b), prefixBits(a)), cmp.Compare(a.Priority, b.Priority))
	})
	link, err := t.kernel.LinkByIndex(best.LinkIndex)
	if err != nil {
		return address{}, fmt.Errorf("find the interface for %s: %w", prefix, err)
	}
	return address{prefix: prefix, link: link.Attrs().Name}, nil
}

func prefixBits(r netlink.Route) int {
	bits, _ := r.Dst.Mask.Size()
	return bits
}

// subnetRoute lets replies reach the clients on a subnet where the host has
// only the floating address.
func subnetRoute(prefix netip.Prefix, link netlink.Link) *netlink.Route {
	return &netlink.Route{
		Dst:       &net.IPNet{IP: prefix.Masked().Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())},
		LinkIndex: link.Attrs().Index,
		Scope:     netlink.SCOPE_LINK,
		Priority:  routeMetric,
	}
}

func (t *Table) dropRoute(a address) error {
	link, err := t.kernel.LinkByName(a.link)
	if err == nil {
		err = t.kernel.RouteDel(subnetRoute(a.prefix, link))
	}
	if _, linkIsGone := errors.AsType[netlink.LinkNotFoundError](err); err == nil || linkIsGone || errors.Is(err, unix.ESRCH) {
		return nil
	}
	return fmt.Errorf("remove the route to %s: %w", a.prefix.Masked(), err)
}

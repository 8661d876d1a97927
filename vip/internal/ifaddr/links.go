package ifaddr

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// CheckLinks fails unless every address's interface is up and has a carrier.
func (t *Table) CheckLinks() error {
	checked := map[string]bool{}
	for _, a := range t.addresses {
		if checked[a.link] {
			continue
		}
		checked[a.link] = true
		switch link, err := t.linkNamed(a.link); {
		case err != nil:
			return err
		case link.Attrs().RawFlags&unix.IFF_UP == 0:
			return fmt.Errorf("%s is down", a.link)
		case link.Attrs().RawFlags&unix.IFF_RUNNING == 0:
			return fmt.Errorf("%s has no carrier", a.link)
		}
	}
	return nil
}

// LinkOf returns the interface on which Open would put an address. It changes nothing.
func LinkOf(prefix netip.Prefix, link string) (*net.Interface, error) {
	kernel, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, fmt.Errorf("open a netlink socket: %w", err)
	}
	defer kernel.Close()
	located, err := (&Table{kernel: kernel}).locate(prefix, link)
	if err != nil {
		return nil, err
	}
	return net.InterfaceByName(located.link)
}

func (t *Table) linkNamed(name string) (netlink.Link, error) {
	link, err := t.kernel.LinkByName(name)
	if err != nil {
		return nil, fmt.Errorf("cannot use the interface %q: name one that `ip link` lists (%w)", name, err)
	}
	return link, nil
}

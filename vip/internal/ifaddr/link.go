package ifaddr

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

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

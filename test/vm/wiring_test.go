//go:build vm

package vm

import (
	"errors"
	"os"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/warrenmq/warren/test/internal/lab"
)

const bridgeName = "guest"

// makeWayForGuest turns a host of the lab into a mere bridge, so that a guest can have its
// address, and the lab's cuts apply to that guest.
func makeWayForGuest(t *testing.T, host *lab.Host) {
	must(t, host.Do(func() error {
		if err := os.WriteFile("/proc/sys/net/ipv6/conf/all/disable_ipv6", []byte("1"), 0); err != nil {
			return err
		}
		link, err := netlink.LinkByName(lab.Interface)
		if err != nil {
			return err
		}
		addresses, err := netlink.AddrList(link, netlink.FAMILY_V4)
		if err != nil {
			return err
		}
		bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
		bridge.Name = bridgeName
		return errors.Join(netlink.AddrDel(link, &addresses[0]), netlink.LinkAdd(bridge), netlink.LinkSetMaster(link, bridge), netlink.LinkSetUp(bridge))
	}))
}

// newTap returns a port on that bridge, which lasts as long as the file is open.
func newTap(t *testing.T, host *lab.Host) *os.File {
	tap := &netlink.Tuntap{LinkAttrs: netlink.NewLinkAttrs(), Mode: netlink.TUNTAP_MODE_TAP, Flags: netlink.TUNTAP_NO_PI, Queues: 1, NonPersist: true}
	must(t, host.Do(func() error {
		bridge, err := netlink.LinkByName(bridgeName)
		if err != nil {
			return err
		}
		return errors.Join(netlink.LinkAdd(tap), netlink.LinkSetMaster(tap, bridge), netlink.LinkSetUp(tap))
	}))
	return tap.Fds[0]
}

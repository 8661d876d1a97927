package vip

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/warrenmq/warren/vip/internal/ifaddr"
	"github.com/warrenmq/warren/vip/internal/wire"
)

const surveyWait = 300 * time.Millisecond

// Claims says who has a floating address, as one host finds.
type Claims struct {
	// Link is the interface on which the address goes here.
	Link *net.Interface
	// Held is set if any interface of this host has the address.
	Held bool
	// Asked is false on a link without ARP or NDP. Others are the machines that answered.
	Asked  bool
	Others []net.HardwareAddr
}

// Survey asks the address's link who has it, for 300 ms, and changes nothing. It
// needs CAP_NET_RAW. The interface may be empty, as in Config.
func Survey(address netip.Prefix, interfaceName string) (claims Claims, err error) {
	if claims.Link, err = ifaddr.LinkOf(address, interfaceName); err != nil {
		return claims, err
	}
	own, err := net.InterfaceAddrs()
	if err != nil {
		return claims, err
	}
	claims.Held = slices.ContainsFunc(own, func(entry net.Addr) bool {
		network, ok := entry.(*net.IPNet)
		return ok && network.IP.Equal(address.Addr().AsSlice())
	})
	const macBytes = 6
	if claims.Asked = len(claims.Link.HardwareAddr) == macBytes; claims.Asked {
		if claims.Others, err = wire.Ask(claims.Link, address.Addr(), surveyWait); err != nil {
			return claims, fmt.Errorf("ask on %s who has %s: %w", claims.Link.Name, address.Addr(), err)
		}
	}
	return claims, nil
}

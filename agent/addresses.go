package agent

import (
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
)

func (a *agent) nodeNames() []string { return slices.Sorted(maps.Keys(a.cfg.Nodes)) }

func (a *agent) peerNames() []string {
	return slices.DeleteFunc(a.nodeNames(), func(name string) bool { return name == a.cfg.Node })
}

func (a *agent) address(node string, port uint16) string {
	return net.JoinHostPort(a.cfg.Nodes[node], strconv.Itoa(int(port)))
}

func (a *agent) addresses(port uint16, nodes []string) map[string]string {
	addresses := map[string]string{}
	for _, node := range nodes {
		addresses[node] = a.address(node, port)
	}
	return addresses
}

// listenAddress is where this node listens for its peers. A host name means all
// addresses, since on the host itself it often resolves to a loopback one.
func (a *agent) listenAddress(port uint16) string {
	ip, err := netip.ParseAddr(a.cfg.Nodes[a.cfg.Node])
	if err != nil {
		ip = netip.IPv4Unspecified() // to Go that is both families
	}
	return netip.AddrPortFrom(ip, port).String()
}

func (a *agent) isFloating(hostPort string) bool {
	address, err := netip.ParseAddrPort(hostPort)
	return err == nil && slices.ContainsFunc(a.cfg.VIP.Addresses, func(p netip.Prefix) bool { return p.Addr() == address.Addr() })
}

package agent

import (
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

// roster is the cluster's membership as this node knows it.
func (a *agent) roster() *gossip.Roster {
	roster := &gossip.Roster{VIPs: a.cfg.VIP.Addresses}
	for _, name := range slices.Sorted(maps.Keys(a.cfg.Nodes)) {
		roster.Seats = append(roster.Seats, gossip.Seat{Name: name, Address: a.cfg.Nodes[name]})
	}
	return roster
}

func (a *agent) nodeNames() []string        { return a.roster().Names() }
func (a *agent) host(node string) string    { return a.roster().Seat(node).Address }
func (a *agent) isWitness(node string) bool { return a.roster().Seat(node).Witness }
func (a *agent) vips() []netip.Prefix       { return a.roster().VIPs }

func (a *agent) peerNames() []string {
	return slices.DeleteFunc(a.nodeNames(), func(name string) bool { return name == a.cfg.Node })
}

func (a *agent) address(node string, port uint16) string {
	return net.JoinHostPort(a.host(node), strconv.Itoa(int(port)))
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
	ip, err := netip.ParseAddr(a.host(a.cfg.Node))
	if err != nil {
		ip = netip.IPv4Unspecified() // to Go that is both families
	}
	return netip.AddrPortFrom(ip, port).String()
}

func (a *agent) isFloating(hostPort string) bool {
	address, err := netip.ParseAddrPort(hostPort)
	return err == nil && slices.ContainsFunc(a.vips(), func(p netip.Prefix) bool { return p.Addr() == address.Addr() })
}

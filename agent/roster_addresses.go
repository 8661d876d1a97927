package agent

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/warrenmq/warren/agent/internal/config"
)

// This file looks up names and addresses in the roster.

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

// bindAddress is where a node with the given address listens. A host name means
// all addresses, since on the host itself it often resolves to a loopback one.
func bindAddress(host string, port uint16) netip.AddrPort {
	ip, err := netip.ParseAddr(host)
	if err != nil {
		ip = netip.IPv4Unspecified() // to Go that is both families
	}
	return netip.AddrPortFrom(ip, port)
}

func (a *agent) listenAddress(port uint16) string {
	return bindAddress(a.host(a.cfg.Node), port).String()
}

// peerListenAddress is all addresses for a node that has been given a cookie and
// no address, so that others can join it, and it can be found by its cluster.
func (a *agent) peerListenAddress() netip.AddrPort {
	host := a.host(a.cfg.Node)
	if a.cfg.CookieFile != "" && !a.cfg.ListsSelf() && config.IsLoopback(host) {
		host = ""
	}
	return bindAddress(host, a.cfg.Ports.Peer)
}

func (a *agent) checkNodeName(name string) error {
	if !a.roster().Has(name) {
		return fmt.Errorf("the cluster has no node named %q", name)
	}
	return nil
}

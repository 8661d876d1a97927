package agent

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file keeps the embedded etcd's member and client on the roster and cookie of the moment.

func (a *agent) etcdClientURLs() (urls []string) {
	roster := a.current().report.Roster // which changes last, once the mesh dials from a new address
	for _, seat := range append([]gossip.Seat{roster.Seat(a.cfg.Node)}, roster.Without(a.cfg.Node).Seats...) {
		urls = append(urls, etcdURL(seat, a.cfg.Ports.EtcdClient))
	}
	return urls
}

func (a *agent) etcdPeerURLs(roster *gossip.Roster) map[string]string {
	urls := map[string]string{}
	for _, seat := range roster.Seats {
		urls[seat.Name] = etcdURL(seat, a.cfg.Ports.EtcdPeer)
	}
	return urls
}

func etcdURL(seat gossip.Seat, port uint16) string {
	return etcd.URL(net.JoinHostPort(seat.Address, strconv.Itoa(int(port))))
}

// borrowedSources are the addresses other than its own that this host dials peers
// from, as a node that has moved does while it still has the old one.
func (a *agent) borrowedSources() (sources []netip.Addr) {
	own, err := netip.ParseAddr(a.host(a.cfg.Node))
	if err != nil {
		return nil
	}
	for _, seat := range a.roster().Without(a.cfg.Node).Seats {
		peer, err := netip.ParseAddr(seat.Address)
		if err != nil {
			continue
		}
		route, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(peer, a.cfg.Ports.EtcdPeer))) // which sends nothing
		if err != nil {
			continue
		}
		if source := route.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap(); source != own && !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
		_ = route.Close()
	}
	return sources
}

func hasLeftHost(address netip.Addr) bool {
	held, err := net.InterfaceAddrs() // a bind would succeed with ip_nonlocal_bind
	return err == nil && !slices.ContainsFunc(held, func(on net.Addr) bool {
		network, isIP := on.(*net.IPNet)
		return isIP && network.IP.Equal(address.AsSlice())
	})
}

// keepEtcdMember restarts the member when its address or the cookie changes, since etcd
// reads those once. It also does when an address that the member dials from is removed:
// etcd never gives up on those connections, and would be deaf while it seemed to have a vote.
func (a *agent) keepEtcdMember(ctx context.Context) error {
	for ctx.Err() == nil {
		keys, host, borrowed := a.keys.Load(), a.host(a.cfg.Node), a.borrowedSources()
		// Each etcd has certificates of its own, so that no client can take another for it.
		credentials, err := keys.Issue(a.cfg.Node, host, a.current().report.Charter.Etcd())
		if err != nil {
			return err
		}
		stop := background(a.etcdSupervisor(credentials).Run)
		changed := func() bool { return a.keys.Load() != keys || a.host(a.cfg.Node) != host }
		if borrowed == nil {
			a.awaitChange(ctx, changed)
		}
		for ctx.Err() == nil && !changed() && !slices.ContainsFunc(borrowed, hasLeftHost) {
			pause(ctx, a.renewalInterval())
		}
		stop()
		a.update(func(s *state) { s.report.Etcd = gossip.EtcdState{} })
	}
	return nil
}

// keepEtcdDialled takes what the client was first dialled with, or something earlier.
func (a *agent) keepEtcdDialled(keys *keys, urls []string) func(context.Context) error {
	return func(ctx context.Context) error {
		for a.awaitChange(ctx, func() bool { return a.keys.Load() != keys || !slices.Equal(a.etcdClientURLs(), urls) }) {
			keys, urls = a.keys.Load(), a.etcdClientURLs()
			if err := a.etcd.Redial(urls, keys.credentials.Demanding(a.current().report.Charter.Etcd())); err != nil {
				return err
			}
		}
		return nil
	}
}

// awaitChange is await for a condition that time alone never makes true.
func (a *agent) awaitChange(ctx context.Context, condition func() bool) bool {
	for ctx.Err() == nil {
		changed := a.changes.next()
		if condition() {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

// checkSeat asks etcd, so that a node that was forgotten while it was away cannot enlist again.
func (a *agent) checkSeat(ctx context.Context) error {
	own := a.roster().Seat(a.cfg.Node)
	stored, err := a.readRoster(ctx)
	if err == nil && (!stored.Keeps(own) || stored.Seat(own.Name).Leaving) {
		return errors.New("the node is being forgotten")
	}
	return err
}

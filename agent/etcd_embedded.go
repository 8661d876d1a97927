package agent

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/membership"
	"github.com/warrenmq/warren/agent/internal/pki"
)

// This file runs the node's member of the embedded etcd, on the roster and cookie of the moment.

// etcdRoomBytes is well above the 128 MB that etcd sets aside for its log.
const etcdRoomBytes = 256 << 20

func (a *agent) etcdSupervisor(credentials *pki.Credentials) *etcd.Supervisor {
	charter, self := a.dir.Identity().Charter, a.current().report.Member
	var founders []string
	for _, founder := range charter.Founders {
		founders = append(founders, founder.Node)
	}
	endpoint := func(port uint16) etcd.Endpoint {
		return etcd.Endpoint{Listen: a.listenAddress(port), Advertise: a.address(a.cfg.Node, port)}
	}
	return &etcd.Supervisor{
		Command: a.EtcdCommand,
		Name:    a.cfg.Node, Dir: a.dir.Etcd(), Cluster: charter.Etcd(),
		PeerURLs: a.etcdPeerURLs(a.roster()), Founders: founders,
		Peer: endpoint(a.cfg.Ports.EtcdPeer), Client: endpoint(a.cfg.Ports.EtcdClient),
		Heartbeat: a.cfg.Timeouts.EtcdHeartbeat, Election: a.cfg.Timeouts.EtcdElection,
		Credentials: credentials,
		Others:      a.etcd,
		MayFound:    func() bool { return charter.Founders.Has(self) && !a.dir.Identity().HadEtcd },
		MayRejoin:   a.checkSeat,
		DiskWorks:   func() bool { return a.current().diskTrouble() == nil && a.dir.HasRoom(etcdRoomBytes) },
		Started: func() error {
			if a.dir.Identity().HadEtcd {
				return nil
			}
			return a.dir.Update(func(id *datadir.Identity) { id.HadEtcd = true })
		},
		Bare:    a.reportEtcdData,
		Trouble: func(err error) { a.update(func(s *state) { s.etcdTrouble = err }) },
	}
}

func (a *agent) reportEtcdData(bare bool) {
	identity := a.dir.Identity()
	a.update(func(s *state) {
		switch {
		case !bare:
			s.report.EtcdData = gossip.EtcdDataKept
		case identity.HadEtcd || gossip.Names(identity.Charter.Founders, identity.Node) || gossip.Names(s.report.Record.InSync, identity.Node):
			s.report.EtcdData = gossip.EtcdDataLost
		default:
			s.report.EtcdData = gossip.EtcdDataNotYet
		}
	})
}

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

// checkSeat asks etcd, so that a node that was forgotten while it was away cannot enlist again.
func (a *agent) checkSeat(ctx context.Context) error {
	own := a.roster().Seat(a.cfg.Node)
	stored, err := a.readRoster(ctx)
	if err == nil && (!stored.Keeps(own) || stored.Seat(own.Name).Leaving) {
		return errors.New("the node is being forgotten")
	}
	return err
}

// tendEtcd keeps etcd's leader off the active, so that one failure does not
// cost an election there and a takeover here, one after the other.
func (a *agent) tendEtcd(ctx context.Context) {
	var tendedAt time.Time
	every(ctx, a.renewalInterval(), func() {
		if time.Since(tendedAt) < calmInterval-a.renewalInterval()/2 && etcdIsSettled(a.view()) && a.current().etcdTrouble == nil {
			return
		}
		tendedAt = time.Now()
		member := a.etcd.Tend(ctx, membership.MayVote(a.view()))
		a.update(func(s *state) {
			if s.report.Etcd = member; member.ID != 0 {
				s.report.EtcdData = gossip.EtcdDataKept
			}
		})
		view := a.view()
		if !member.Leads || view.Self.Role != control.RoleActive {
			return
		}
		// The junior member is the last that would become active.
		for _, junior := range slices.Backward(view.Self.Record.InSync) {
			if peer := view.Peer(junior.Node); peer.Contact == gossip.Heard && peer.Report.Eligible && peer.Report.Etcd.ID != 0 {
				_ = a.etcd.MoveLeader(ctx, peer.Report.Etcd.ID) // the next turn tries again
				return
			}
		}
	})
}

// etcdIsSettled reports whether every node has its vote, and one leads that need not pass that on.
func etcdIsSettled(view gossip.View) bool {
	leaders := 0
	for report := range view.Current {
		if report.Etcd.ID == 0 || report.Etcd.Leads && report.Role == control.RoleActive && view.Nodes() > 1 {
			return false
		} else if report.Etcd.Leads {
			leaders++
		}
	}
	return leaders == 1 && isCalm(view)
}

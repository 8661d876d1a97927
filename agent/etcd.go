package agent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/membership"
	"github.com/warrenmq/warren/agent/internal/pki"
)

// etcdRoomBytes is well above the 128 MB that etcd sets aside for its log.
const etcdRoomBytes = 256 << 20

func (a *agent) dialEtcd(charter *gossip.Charter) (*etcd.Client, error) {
	if charter.External() {
		return etcd.DialExternal(charter, a.cfg.Etcd, a.cfg.Timeouts.Lease)
	}
	return etcd.Dial(charter, a.etcdClientURLs(), a.keys.Load().credentials.Demanding(charter.Etcd()), a.cfg.Timeouts.Lease, a.mesh.DialTCP)
}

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

// renewalInterval is how often the lease and the floating addresses are renewed.
func (a *agent) renewalInterval() time.Duration { return a.cfg.Timeouts.Silence / 2 }

// calmInterval is how often etcd is asked while the heartbeats show that all is well.
const calmInterval = 2 * time.Second

// isCalm reports whether every node is heard and backs the active, so that nothing waits on etcd's word.
func isCalm(view gossip.View) bool {
	active, served := view.Active()
	_, restless := view.Find(func(r gossip.Report) bool {
		backs := r.Member == active.Member || r.Trust == gossip.Trusts
		return !backs || r.Record.Serial != active.Record.Serial || r.DiskTrouble != "" || r.Doubt != ""
	})
	return served && !restless && view.InTouch() == view.Nodes()
}

// watchEtcd keeps reading the record. On the active it also renews the lease.
func (a *agent) watchEtcd(ctx context.Context) {
	var renewedAt time.Time
	renew := func(snapshot etcd.Snapshot) (err error) {
		if snapshot.Ours && a.current().report.Claims == snapshot.Record.Epoch {
			began := time.Now()
			if err = a.etcd.Renew(ctx, snapshot, a.cfg.Timeouts.Lease); err == nil {
				renewedAt = began
			}
		}
		return err
	}
	every(ctx, a.renewalInterval(), func() {
		s, slack := a.current(), a.renewalInterval()/2
		if time.Since(s.askedAt) < calmInterval-slack && s.snapshot.Lease != 0 && isCalm(a.view()) {
			if time.Since(renewedAt) < a.cfg.Timeouts.Lease/4-slack || renew(s.snapshot) == nil {
				return
			}
		}
		knew, askedAt := a.current().report, time.Now()
		snapshot, err := a.etcd.Read(ctx)
		if a.noteEtcdAnswer(ctx, err); err != nil {
			return
		}
		if doubt := election.Behind(snapshot.Record, knew); doubt != "" {
			a.update(func(s *state) { s.report.Doubt = cmp.Or(s.report.Doubt, doubt) })
			return
		}
		a.sawEtcd(snapshot, askedAt)
		_ = renew(snapshot) // the next turn tries again
	})
}

func (a *agent) sawEtcd(snapshot etcd.Snapshot, askedAt time.Time) {
	a.update(func(s *state) {
		// Answers may overtake each other, and a later question may have the older one.
		if snapshot.Record.Serial > s.snapshot.Record.Serial || snapshot.Record.Serial == s.snapshot.Record.Serial && askedAt.After(s.askedAt) {
			s.snapshot, s.askedAt = snapshot, askedAt
		}
	})
	a.learnRecord(a.current().report.Charter, snapshot.Record)
}

// etcdAnswers reports whether the last snapshot is fresh.
func (a *agent) etcdAnswers(s state) bool { return time.Since(s.askedAt) < a.cfg.Timeouts.Silence }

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

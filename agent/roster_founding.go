package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// This file gives a blank node its cluster, and makes a node blank again.

// joinCluster returns once the data directory belongs to a cluster.
func (a *agent) joinCluster(ctx context.Context) error {
	var objection string
	for a.dir.Identity().Charter == nil {
		var founding election.Founding
		var roster *gossip.Roster
		if objection == "" {
			objection = a.objectionToFoundingAlone(ctx)
		}
		if !a.roleLoop(ctx, func(view gossip.View) bool {
			founding, roster = election.Found(view), view.Self.Roster
			if founding.Founders != nil && objection != "" {
				founding = election.Founding{Reason: objection}
			}
			a.update(func(s *state) { s.report.Reason = founding.Reason })
			return founding.Join != nil || founding.Founders != nil
		}) {
			return ctx.Err()
		}
		if founding.Founders != nil {
			if objection = a.objectionToTakingVIPs(ctx); objection != "" {
				continue
			}
		}
		if err := a.updateRoster(func() error {
			if a.roster() != roster { // an invitation has come between
				return nil
			}
			return a.takeCharter(founding)
		}); err != nil {
			return err
		}
		a.reportIdentity(a.dir.Identity())
	}
	return nil
}

// objectionToFoundingAlone is for a node that lists no others, but has a cookie to
// share with some. It leaves time for its cluster to find it, if its disk is a new
// one, and keeps a node that is yet to join from taking the cluster's clients.
func (a *agent) objectionToFoundingAlone(ctx context.Context) string {
	if len(a.nodeNames()) > 1 || a.cfg.CookieFile == "" {
		return ""
	}
	wait := a.cfg.Timeouts.Silence
	if len(a.vips()) > 0 {
		wait += a.cfg.Timeouts.Lease // which outlasts a failover
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	a.update(func(s *state) { s.report.Reason = "listening for a cluster, before it founds its own" })
	for ctx.Err() == nil && len(a.nodeNames()) == 1 {
		if objection := a.objectionToTakingVIPs(ctx); objection != "" {
			return objection
		}
		pause(ctx, a.cfg.Timeouts.Heartbeat)
	}
	return ""
}

// objectionToTakingVIPs keeps a new cluster from taking another's clients. Founders
// that were all replaced, and then reset, still list each other and its addresses.
func (a *agent) objectionToTakingVIPs(ctx context.Context) string {
	vips := a.vips()
	if len(vips) == 1 { // one try is too easily missed
		vips = slices.Repeat(vips, 2)
	}
	for _, address := range vips {
		brief, cancel := context.WithTimeout(ctx, a.cfg.Timeouts.Heartbeat) // which every founding waits out
		taken := a.brokerAnswersAt(brief, address.Addr())
		if cancel(); taken {
			return fmt.Sprintf("waiting: another broker answers at the floating address %s; run agentctl join_cluster here, or else free that address and restart", address.Addr())
		}
	}
	return ""
}

func (a *agent) takeCharter(founding election.Founding) error {
	var charter *gossip.Charter
	var roster *gossip.Roster
	if member := founding.Join; member != nil {
		if err := cmp.Or(a.checkEtcdChoice(member.Charter), a.checkMembership(member.Settings)); err != nil {
			return err
		}
		charter, roster = member.Charter, member.Roster
	} else {
		roster = a.roster().WithVIPs(a.vips()) // which numbers it
		holders := slices.DeleteFunc(slices.Clone(founding.Founders), func(m replicate.Member) bool { return a.isWitness(m.Node) })
		charter = &gossip.Charter{
			Cluster: rand.Text(), Generation: gossip.Generation{Number: 1}, Prefix: a.cfg.Etcd.Prefix, Founders: founding.Founders,
			First: replicate.Record{InSync: holders, MinCopies: a.minCopies()}, Roster: roster,
		}
		if kind := diskKind(a.cfg); kind != "" {
			charter.First.MinCopies, charter.First.Shared.Kind = 1, kind
		}
	}
	// A node that joined after the charter, and has not just asked to, had a vote on its earlier disk.
	since := roster.Seat(a.cfg.Node).Since
	hadEtcd := since > charter.Roster.Serial && !a.members.asked.Swap(false)
	if err := a.dir.Update(func(id *datadir.Identity) {
		id.Charter, id.Roster, id.Configured, id.Settings, id.HadEtcd = charter, roster, configuredRoster(a.cfg), a.sharedSettings(), hadEtcd
	}); err != nil {
		return a.cfg.Problem("data_dir", "%w; make room there, or name another directory", err)
	}
	a.members.invitation = nil
	a.Log.Info(founding.Reason, "cluster", charter.Cluster)
	return nil
}

// becomeBlank resets the node. With staying set, it then looks for its cluster among the nodes that it knew.
func (a *agent) becomeBlank(staying bool) (aside string, err error) {
	var invitation *gossip.Roster
	if staying {
		invitation = a.roster()
	}
	own := a.current().report
	unused := own.Record.OnSharedDisk() && own.Log != nil && own.Log.End == 0
	return a.leaveVolume(invitation, a.isWitness(a.cfg.Node) || unused)
}

// leaveVolume sets the volume aside, or removes one that is known to be empty.
func (a *agent) leaveVolume(invitation *gossip.Roster, empty bool) (aside string, err error) {
	if err := a.checkNoSpool(); err != nil {
		return "", err
	}
	defer a.mesh.Clients.Clear()
	err = a.updateRoster(func() (err error) {
		if aside, err = a.dir.Reset(time.Now()); err != nil {
			return err
		}
		a.members.invitation = invitation
		if empty && os.RemoveAll(aside) == nil {
			aside = ""
		}
		return nil
	})
	return aside, err
}

package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// This file takes a node through its states: blank, a member, halted by rule 9, superseded by rule 10, or
// forgotten. Its identity file says which, so a crash leaves it in one state or the next.

// transition is a change of that state. It is made while the volume is closed and the
// etcd member is stopped.
type transition struct {
	reason string
	apply  func() error
	// done has room for the outcome, if an operator waits for it.
	done chan error
}

// runLifecycle takes the node from one state to the next, until ctx ends.
func (a *agent) runLifecycle(ctx context.Context) error {
	defer background(a.watchDisk, a.watchRoom)()
	for ctx.Err() == nil {
		if err := a.joinCluster(ctx); err != nil {
			return err
		}
		next, err := a.runUntilTransition(ctx)
		if err != nil || ctx.Err() != nil {
			return err
		}
		a.Log.Warn(next.reason)
		err = next.apply()
		a.reportIdentity(a.dir.Identity())
		if next.done != nil {
			next.done <- err
		}
		if err != nil {
			a.copyFailed(err)
			pause(ctx, a.cfg.Timeouts.Stall)
		}
	}
	return nil
}

func (a *agent) runUntilTransition(ctx context.Context) (next *transition, err error) {
	identity := a.dir.Identity()
	life, end := context.WithCancelCause(ctx)
	defer end(nil)
	stopWatching := background(func(ctx context.Context) {
		if a.await(ctx, func(view gossip.View) bool { next = a.nextTransition(view, identity); return next != nil }) {
			end(errors.New(next.reason))
		}
	})
	if identity.Halted != "" || identity.Superseded != nil || identity.Forgotten {
		a.stayHalted(life, identity)
	} else {
		err = a.runMember(life)
	}
	stopWatching()
	return next, err
}

// runMember is the life of a node that belongs to a cluster.
func (a *agent) runMember(ctx context.Context) (err error) {
	identity := a.dir.Identity()
	keepDialled := a.keepEtcdDialled(a.keys.Load(), a.etcdClientURLs())
	if a.etcd, err = a.dialEtcd(identity.Charter); err != nil {
		return err
	}
	defer a.etcd.Close()
	tasks := []func(context.Context){a.watchEtcd, a.serveForceRequests, a.keepHolderEntry, a.tendRoster, a.importAtBoot}
	if !identity.Charter.External() {
		tasks = append(tasks, a.orFail(a.keepEtcdMember), a.orFail(keepDialled), a.tendEtcd, a.keepEtcdSmall)
	}
	stopEtcd := sync.OnceFunc(background(tasks...))
	defer stopEtcd()

	leave := func() {
		if !a.isStopping() {
			return
		}
		a.update(func(s *state) {
			s.report.Role, s.report.Reason, s.report.Claims = control.RoleStopping, "shutting down", 0
		})
		a.awaitSuccessorOnStop()
		// If this member leads etcd it passes that on now, so that the active's swap,
		// when the volume's link closes, does not wait for an election.
		stopEtcd()
	}
	if !a.isWitness(a.cfg.Node) {
		return a.keepCopy(ctx, identity, leave)
	}
	a.witness(ctx)
	leave()
	return nil
}

// nextTransition returns nil while the node should stay as it is.
func (a *agent) nextTransition(view gossip.View, identity datadir.Identity) *transition {
	select {
	case ordered := <-a.transitions:
		return ordered
	default:
	}
	rewrite := func(reason string, change func(*datadir.Identity)) *transition {
		return &transition{reason: reason, apply: func() error { return a.dir.Update(change) }}
	}

	if identity.Forgotten {
		return nil
	} else if view.Self.Forgotten {
		return rewrite(forgotten, func(id *datadir.Identity) { id.Forgotten = true })
	}
	if identity.Superseded != nil {
		if log := view.Self.Log; log != nil && log.End == 0 && a.checkNoSpool() == nil || a.isWitness(a.cfg.Node) {
			return &transition{reason: "leaving the old generation, of which this node holds nothing", apply: a.dropEmptyCopy}
		}
		return nil
	}
	if later := cmp.Or(election.Superseding(view), a.current().revivedAs); later != nil {
		return rewrite(supersededBy(later), func(id *datadir.Identity) { id.Superseded = later })
	}

	switch step := election.Compare(view); {
	case step.Adopt != nil && !step.Adopt.Roster.Keeps(view.Self.Roster.Seat(a.cfg.Node)):
		a.update(func(s *state) { s.report.Forgotten = true })
	case step.Adopt != nil:
		// A node that had not halted is from a backup, and its member may have run before.
		return rewrite(step.Reason, func(id *datadir.Identity) {
			id.Charter, id.Roster, id.HadEtcd, id.Halted = step.Adopt, step.Adopt.Roster, id.Halted == "", ""
		})
	case identity.Halted != "":
		a.update(func(s *state) { s.report.Reason = step.Reason })
	case step.Halt != "":
		return rewrite(step.Reason, func(id *datadir.Identity) { id.Halted = step.Halt })
	}
	return nil
}

// dropEmptyCopy is needed because even an empty copy has promised an epoch.
func (a *agent) dropEmptyCopy() error {
	aside, err := a.becomeBlank(true)
	if err != nil {
		return err
	}
	return os.RemoveAll(aside)
}

const forgotten = "the cluster has forgotten this node: to use it again, run agentctl reset here, and then agentctl join_cluster"

func supersededBy(later *gossip.Generation) string {
	return fmt.Sprintf("the cluster was revived on %s as generation %d, which refuses this node: run agentctl reset here to join it", later.By, later.Number)
}

// reportIdentity makes the node's report that of a stored identity.
func (a *agent) reportIdentity(identity datadir.Identity) {
	var record replicate.Record
	if identity.Charter != nil {
		var err error
		if record, err = a.dir.Record(identity.Charter); err != nil {
			a.Log.Warn("doing without this disk's copy of the record, which will be written again", "error", err)
		}
	}
	orders := a.recallOrders(identity.Charter)
	a.update(func(s *state) {
		r := &s.report
		if clusterOf(r.Charter) != clusterOf(identity.Charter) {
			r.Orders, r.Shared, s.shared.stale = orders, gossip.SharedDisk{}, nil
		}
		if r.Charter.Etcd() != identity.Charter.Etcd() {
			r.Record, r.Promised, r.Doubt, r.Halted = record, 0, "", false
		}
		r.Member = replicate.Member{Node: identity.Node, Disk: identity.Disk}
		r.Charter, r.Superseded, r.Forgotten, r.Log = identity.Charter, identity.Superseded, identity.Forgotten, nil
		r.Roster = cmp.Or(identity.Roster, a.roster()) // with the charter, since no roster counts under another
		r.Role, r.Reason, r.Claims, r.Trust = control.RoleJoining, "starting", 0, gossip.Unsure
		r.Etcd, r.EtcdData, r.EtcdCare, s.revivedAs = gossip.EtcdState{}, gossip.EtcdDataKept, gossip.EtcdCare{}, nil
		s.snapshot, s.askedAt, s.etcdTrouble, s.copyTrouble, s.ledEpoch = etcd.Snapshot{}, time.Time{}, nil, nil, 0
		if identity.Halted != "" {
			r.Doubt = identity.Halted
		}
		if identity.Superseded != nil {
			r.Reason = supersededBy(identity.Superseded)
		}
		if identity.Forgotten {
			r.Reason = forgotten
		}
	})
	a.applyRoster()
}

// stayHalted reports where the node's log ends, and does nothing more until ctx ends.
func (a *agent) stayHalted(ctx context.Context, identity datadir.Identity) {
	a.update(func(s *state) { s.report.Role = control.RoleHalted })
	if a.isWitness(a.cfg.Node) {
		a.update(func(s *state) { s.report.Halted = identity.Halted != "" })
		a.idle(ctx)
	}
	for ctx.Err() == nil {
		volume, err := a.openVolume(identity, nil)
		if err == nil {
			a.volume.Store(volume)
			a.closeVolume(volume)
			a.update(func(s *state) { s.copyTrouble, s.report.Halted = nil, identity.Halted != "" })
			a.idle(ctx)
			return
		}
		a.update(func(s *state) { s.copyTrouble = err })
		a.loopLeft()
		pause(ctx, a.cfg.Timeouts.Stall)
	}
}

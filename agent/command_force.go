package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/custody"
	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file is agentctl failover --force, by rule 10.

// forceTimeout covers a new etcd's start, and the takeover.
const forceTimeout = 45 * time.Second

// forceRequest is an operator's request to force the record that has this serial.
type forceRequest struct {
	serial uint64
	done   chan error
}

func (a *agent) routeForce(t gate.Table, mayForward bool) {
	t.Read(control.ForceRoute, gate.Administrator, func(w http.ResponseWriter, r *http.Request) {
		a.reportVolume()
		var plan control.ForcePlan
		var err error
		if node := cmp.Or(r.FormValue("node"), election.BestLog(a.view())); node != a.cfg.Node && mayForward {
			err = a.askPeer(r.Context(), node, http.MethodGet, control.ForceRoute+"?node="+url.QueryEscape(node), nil, &plan)
		} else {
			plan, err = a.planForce(r.Context())
		}
		answer(w, plan, err)
	})
	t.Add("POST "+control.ForceRoute, gate.Administrator, gate.SmallBody, gate.Audited("force a failover", "node", "revive", "must_be_off"), func(w http.ResponseWriter, r *http.Request) {
		var done control.Failover
		plan, err := decodeCommand[control.ForcePlan](r)
		if err == nil && plan.Node != a.cfg.Node && mayForward {
			err = a.askPeer(r.Context(), plan.Node, http.MethodPost, control.ForceRoute, plan, &done)
		} else if err == nil {
			done, err = a.force(r.Context(), plan)
		}
		answer(w, done, err)
	})
}

func (a *agent) planForce(ctx context.Context) (control.ForcePlan, error) {
	// An etcd that is electing a leader must not be taken for a lost one, nor a
	// short wait for a stuck primary, and a dead primary's lease needs time to run out.
	ctx, cancel := context.WithTimeout(ctx, 2*a.cfg.Timeouts.Lease)
	defer cancel()
	sight := election.ForceFacts{Stuck: a.confirmsNothing()}
	a.await(ctx, func(view gossip.View) bool {
		s := a.current()
		sight.EtcdAnswers, sight.Leased = a.etcdAnswers(s), s.snapshot.Lease != 0
		sight.Stuck = sight.Stuck && a.confirmsNothing()
		_, served := view.Active()
		vacant := sight.EtcdAnswers && !sight.Leased
		alone := !sight.EtcdAnswers && time.Since(s.askedAt) > a.cfg.Timeouts.Lease && view.Settled() && !view.HasQuorum()
		return !sight.Stuck && (served || vacant || alone)
	})
	view := a.view()
	if view.Self.Charter == nil {
		return control.ForcePlan{}, fmt.Errorf("%s is blank, and belongs to no cluster yet: %s", a.cfg.Node, view.Self.Reason)
	}
	return election.Force(view, sight)
}

// confirmsNothing reports whether this node leads, and waits for copies.
func (a *agent) confirmsNothing() bool {
	volume := a.volume.Load()
	return volume != nil && volume.Status().Waiting != ""
}

// force returns once this node serves.
func (a *agent) force(ctx context.Context, approved control.ForcePlan) (control.Failover, error) {
	ctx, cancel := context.WithTimeout(ctx, forceTimeout)
	defer cancel()
	plan, err := a.planForce(ctx)
	if err != nil {
		return control.Failover{}, err
	}
	unapproved := func(node string) bool { return !slices.Contains(approved.MustBeOff, node) }
	if plan.Node != approved.Node || plan.Revive != approved.Revive || plan.Record != approved.Record || slices.ContainsFunc(plan.MustBeOff, unapproved) {
		return control.Failover{}, errPlanChanged
	}

	old, done := a.current().report.Record, make(chan error, 1)
	if plan.Revive {
		err = submit(ctx, a.transitions, &transition{reason: "reviving the cluster on this node alone, at an operator's command", apply: a.revive, done: done}, done)
	} else {
		err = submit(ctx, a.forceRequests, forceRequest{serial: plan.Record, done: done}, done)
	}
	if err != nil {
		return control.Failover{}, err
	}
	active, found := a.awaitActive(ctx, old.Epoch)
	if !found {
		return control.Failover{}, fmt.Errorf("%s was forced, but does not serve yet (%s): see agentctl status", a.cfg.Node, cmp.Or(custody.Obstacle(a.view()), a.current().report.Reason))
	}
	return control.Failover{From: old.Primary.Node, To: active.Member.Node, Epoch: active.Claims}, nil
}

// revive is one write, so a crash leaves it done or undone.
func (a *agent) revive() error {
	charter := election.Revive(a.view(), rand.Text()[:8])
	return a.dir.Update(func(id *datadir.Identity) {
		id.Charter, id.Roster, id.HadEtcd, id.Halted, id.Superseded = charter, charter.Roster, false, "", nil
	})
}

// serveForceRequests runs while the node is a member. A swap that lands ends any term
// of this node, and the passive role then finds that it has won.
func (a *agent) serveForceRequests(ctx context.Context) {
	for {
		select {
		case forced := <-a.forceRequests:
			forced.done <- a.swapByForce(ctx, forced.serial)
		case <-ctx.Done():
			return
		}
	}
}

func (a *agent) swapByForce(ctx context.Context, serial uint64) error {
	self := a.view().Self
	if self.Record.Serial != serial {
		return errPlanChanged
	}
	askedAt := time.Now()
	snapshot, err := a.etcd.TakeOver(ctx, self.Record, self.Record.Forced(self.Member), a.cfg.Timeouts.Lease, a.holdersAfter(self.Record)...)
	if err != nil {
		return fmt.Errorf("%w; the change may still take effect, so see agentctl status", err)
	}
	a.sawEtcd(snapshot, askedAt)
	if !snapshot.Ours || snapshot.Record.ForcedAt <= self.Record.Epoch {
		return errPlanChanged
	}
	return nil
}

package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/api"
	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/membership"
)

// This file is the active's part in changing the roster. No other node writes it.

const (
	// admitNode is what a node that was told to join asks of the cluster.
	admitNode control.MembershipAction = "admit"
	// rosterInterval is how often an active with nothing to settle checks etcd's roster.
	rosterInterval = 5 * time.Second
)

// changeRequest is an operator's request, and what nodes add when they pass it on.
type changeRequest struct {
	control.MembershipChange
	// Settings are those of the node to admit.
	Settings  map[string]string `json:"settings,omitempty"`
	Forwarded bool              `json:"forwarded,omitempty"`
}

type changeOutcome struct {
	control.MembershipOutcome
	Roster *gossip.Roster `json:"roster,omitempty"`
}

func (a *agent) routeMembership(t gate.Table, mayForward bool) {
	t.Add("POST "+control.MembershipRoute, gate.Administrator, gate.SmallBody, gate.Audited("change membership", "action", "node", "address", "host", "witness", "accepted"), func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), forceTimeout)
		defer cancel()
		var done changeOutcome
		switch asked, err := decodeCommand[changeRequest](r); {
		case err != nil:
			answer(w, nil, err)
		case !mayForward:
			done, err = a.changeOnActive(ctx, asked)
			answer(w, done, err)
		default:
			done, err = a.changeForOperator(ctx, asked)
			answer(w, done.MembershipOutcome, err)
		}
	})
	t.Add("POST "+prepareRoute, gate.Peers, gate.SmallBody, gate.Unaudited, func(w http.ResponseWriter, r *http.Request) {
		var asked control.MembershipChange
		err := api.Decode(r, &asked)
		if err == nil {
			err = a.prepareAddress(asked)
		}
		answer(w, struct{}{}, err)
	})
}

// changeForOperator carries out here what concerns only this node, and leaves the rest to the active.
func (a *agent) changeForOperator(ctx context.Context, asked changeRequest) (changeOutcome, error) {
	switch {
	case asked.Action != control.JoinCluster && asked.Action != control.Renumber:
		return a.changeOnActive(ctx, asked)
	case !gate.CallerOf(ctx).Is(gate.LocalOnly):
		return changeOutcome{}, fmt.Errorf("%s goes by the node's own files: run agentctl there, without --url", asked.Action)
	case asked.Action == control.JoinCluster:
		return a.join(ctx, asked.MembershipChange)
	}
	return a.renumber(ctx, asked.Accepted)
}

// changeOnActive has the active make a change. It waits out a failover.
func (a *agent) changeOnActive(ctx context.Context, asked changeRequest) (done changeOutcome, err error) {
	waiting, cancel := context.WithTimeout(ctx, a.cfg.Timeouts.Handover)
	defer cancel()
	active, found := a.awaitActive(waiting, 0)
	switch {
	case found && active.Member.Node == a.cfg.Node:
		return a.makeChange(ctx, asked)
	case !found || asked.Forwarded:
		return done, fmt.Errorf("%w, and only the active changes the membership; if a majority is lost for good, see agentctl failover --force", a.noActive())
	}
	asked.Forwarded = true
	err = a.askPeer(ctx, active.Member.Node, http.MethodPost, control.MembershipRoute, asked, &done)
	return done, err
}

// makeChange decides afresh if the in-sync set has changed under it, as it does after each join or move.
func (a *agent) makeChange(ctx context.Context, asked changeRequest) (changeOutcome, error) {
	a.members.changing.Lock()
	defer a.members.changing.Unlock()
	for limit := time.Now().Add(a.cfg.Timeouts.Handover); ; pause(ctx, a.cfg.Timeouts.Heartbeat) {
		done, err := a.tryChange(ctx, asked)
		if !errors.Is(err, errPlanChanged) || a.asActive.Load() == nil || ctx.Err() != nil || time.Now().After(limit) {
			return done, err
		}
	}
}

func (a *agent) tryChange(ctx context.Context, asked changeRequest) (changeOutcome, error) {
	if err := a.outlastElection(ctx, a.settleRoster); err != nil {
		return changeOutcome{}, fmt.Errorf("nothing was changed: %w; see agentctl status, and if a majority is lost for good, agentctl failover --force", err)
	}
	step, err := a.planChange(ctx, asked)
	if err != nil {
		return changeOutcome{}, err
	}
	if step.Risk != "" && step.Risk != asked.Accepted {
		return changeOutcome{MembershipOutcome: control.MembershipOutcome{Risk: step.Risk}}, nil
	}
	if asked.Action == control.RemoveVIP {
		a.disconnectFrom(ctx, asked.Address)
	}
	if err := a.takeStep(ctx, step); err != nil {
		return changeOutcome{}, err
	}
	for asked.Action == control.ForgetNode && a.roster().Seat(asked.Node).Leaving {
		if pause(ctx, a.cfg.Timeouts.Heartbeat); ctx.Err() != nil {
			return changeOutcome{}, fmt.Errorf("%s is marked to be forgotten, which goes on by itself; see agentctl status", asked.Node)
		}
		_ = a.settleRoster(ctx) // the next turn tries again
	}
	if asked.Action == control.ForgetNode && a.roster().Has(asked.Node) {
		return changeOutcome{}, fmt.Errorf("%s has had to take over, so it stays; see agentctl status", asked.Node)
	}
	return changeOutcome{control.MembershipOutcome{Summary: step.Summary}, a.roster()}, nil
}

func (a *agent) planChange(ctx context.Context, asked changeRequest) (step membership.Step, err error) {
	switch asked.Action {
	case admitNode:
		return a.planAdmission(ctx, asked)
	case control.ForgetNode:
		if err := a.mayHoldResources(ctx, asked.Node); err != nil {
			return step, err
		}
		return a.planForgetting(ctx, asked.Node)
	case control.MoveNode:
		return a.planMove(ctx, asked.Node, asked.Address)
	case control.AddVIP:
		return a.planNewVIP(ctx, asked.Address)
	case control.RemoveVIP:
		return a.planVIPRemoval(ctx, asked.Address)
	}
	return step, fmt.Errorf("there is no action %.40q", asked.Action)
}

func (a *agent) planAdmission(ctx context.Context, asked changeRequest) (step membership.Step, err error) {
	seat := gossip.Seat{Name: asked.Node, Witness: asked.Witness}
	if seat.Address, err = parseNodeAddress(asked.Address); err != nil {
		return step, err
	}
	if seat.Name == a.cfg.Node {
		return step, fmt.Errorf("the cluster's active is called %s too; give this node another name with the key node", seat.Name)
	}
	if key := differingSetting(a.sharedSettings(), asked.Settings); key != "" {
		return step, fmt.Errorf("%s is %q in the cluster and %q on %s; make it the same, and restart %[4]s", key, a.sharedSettings()[key], asked.Settings[key], seat.Name)
	}
	if err := a.mesh.Reach(ctx, seat.Name, seat.Address); err != nil {
		return step, fmt.Errorf("%s cannot reach %s: %w; open the peer port, or give another address with --address", a.cfg.Node, seat, err)
	}
	// A node that has never had an address takes the one at which it was found.
	if len(a.nodeNames()) == 1 && config.IsLoopback(a.host(a.cfg.Node)) && !config.IsLoopback(seat.Address) {
		if step, err = a.planMove(ctx, a.cfg.Node, asked.Host); err == nil {
			err = a.takeStep(ctx, step)
		}
		if err != nil {
			return step, err
		}
	}
	return membership.Admit(a.roster(), seat)
}

// takeStep returns once the nodes in touch have the step's roster on their disks.
func (a *agent) takeStep(ctx context.Context, step membership.Step) error {
	if step.Next == nil {
		return nil
	}
	if err := a.swapRoster(ctx, step.Next); err != nil {
		return err
	}
	_ = a.outlastElection(ctx, a.alignEtcd) // tendRoster tries again
	return nil
}

// outlastElection repeats work that needs etcd, since a move or a new cookie restarts a member.
func (a *agent) outlastElection(ctx context.Context, work func(context.Context) error) error {
	for limit := time.Now().Add(a.cfg.Timeouts.Handover); ; pause(ctx, a.cfg.Timeouts.Heartbeat) {
		if err := work(ctx); err == nil || ctx.Err() != nil || time.Now().After(limit) {
			return err
		}
	}
}

func (a *agent) swapRoster(ctx context.Context, next *gossip.Roster) error {
	self := a.current().report
	if self.Claims == 0 || self.Claims != self.Record.Epoch {
		return errPlanChanged
	}
	stored, err := a.etcd.SwapRoster(ctx, self.Charter, self.Record, next)
	if err == nil {
		err = a.learnRoster(self.Charter, stored)
	}
	if err != nil {
		return fmt.Errorf("%w; the change may still take effect, so see agentctl status", err)
	} else if !stored.Equal(next) {
		return errPlanChanged
	}
	ctx, cancel := context.WithTimeout(ctx, a.cfg.Timeouts.Stall)
	defer cancel()
	a.await(ctx, func(view gossip.View) bool {
		_, behind := view.Find(func(r gossip.Report) bool {
			return r.Charter.Etcd() == self.Charter.Etcd() && !r.Forgotten && r.Roster.Serial < next.Serial
		})
		return !behind
	})
	return nil
}

// readRoster learns etcd's roster, which by rule 9 may have gone back in time.
func (a *agent) readRoster(ctx context.Context) (*gossip.Roster, error) {
	knew := a.current().report
	stored, err := a.etcd.Roster(ctx, knew.Charter)
	if err != nil {
		return nil, err
	}
	if stored.Serial < knew.Roster.Serial {
		doubt := fmt.Sprintf("etcd has gone back to roster %d, and %s knows roster %d", stored.Serial, a.cfg.Node, knew.Roster.Serial)
		a.update(func(s *state) {
			if s.report.Doubt == "" && s.report.Charter == knew.Charter {
				s.report.Doubt = doubt
			}
		})
		return nil, errors.New(doubt)
	}
	return stored, a.learnRoster(knew.Charter, stored)
}

// settleRoster finishes what this active, or an earlier one, has begun.
func (a *agent) settleRoster(ctx context.Context) error {
	if doubt := election.Doubt(a.view()); doubt != "" {
		return errors.New(doubt)
	}
	if _, err := a.readRoster(ctx); err != nil {
		return err
	}
	if err := a.alignEtcd(ctx); err != nil {
		return err
	}
	view := a.view()
	next := membership.Settle(view)
	if next == nil {
		return nil
	}
	// First its vote goes, so that etcd never needs a node that no roster lists.
	if !view.Self.Charter.External() {
		if err := a.etcd.Align(ctx, func(ctx context.Context) (map[string]string, error) {
			stored, err := a.readRoster(ctx)
			if err == nil && !next.Follows(stored) { // a successor may have admitted nodes that next lacks
				err = errPlanChanged
			}
			return a.etcdPeerURLs(next), err
		}); err != nil {
			return err
		}
	}
	if err := a.swapRoster(ctx, next); err != nil {
		return err
	}
	return a.alignEtcd(ctx)
}

// alignEtcd makes the embedded etcd's members those of the roster.
func (a *agent) alignEtcd(ctx context.Context) error {
	if a.current().report.Charter.External() {
		return nil
	}
	return a.etcd.Align(ctx, func(ctx context.Context) (map[string]string, error) {
		_, err := a.readRoster(ctx)
		return a.etcdPeerURLs(a.roster()), err
	})
}

// tendRoster runs while the node is a member, and acts while it leads.
func (a *agent) tendRoster(ctx context.Context) {
	var settledAt time.Time
	every(ctx, probeInterval, func() {
		self := a.current().report
		if self.Claims == 0 || self.Record.Primary != self.Member || time.Since(settledAt) < rosterInterval && membership.Settle(a.view()) == nil {
			return
		}
		if a.members.changing.TryLock() {
			defer a.members.changing.Unlock()
			if a.settleRoster(ctx) == nil {
				settledAt = time.Now()
			}
		}
	})
}

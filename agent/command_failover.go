package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/custody"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file is agentctl failover, up to the point where the active's term takes the request.

// requestFailover may be called on any node.
func (a *agent) requestFailover(ctx context.Context, request control.FailoverRequest, mayForward bool) (control.Failover, error) {
	ctx, cancel := context.WithTimeout(ctx, a.cfg.HandoverTime()+a.cfg.Timeouts.Lease)
	defer cancel()
	view := a.view()
	active, found := view.Active()
	if found && active.Member == view.Self.Member {
		return a.failover(ctx, request.To)
	}
	if !found && mayForward && view.InMaintenance() {
		return a.fillVacancy(ctx, view, request.To)
	}
	if !found || !mayForward {
		return control.Failover{}, a.noActive()
	}

	done, err := a.peerClient(active.Member.Node).Failover(ctx, request)
	if err == nil {
		// The operator's next command should find the same here.
		a.awaitActive(ctx, active.Claims)
	} else if _, refused := errors.AsType[*control.Refusal](err); !refused {
		err = fmt.Errorf("no answer from the active, %s, so see agentctl status for who is active now: %w", active.Member.Node, err)
	}
	return done, err
}

// failover is called on the active, and returns once its successor serves.
func (a *agent) failover(ctx context.Context, to string) (control.Failover, error) {
	ctx, cancel := context.WithTimeout(ctx, a.cfg.Timeouts.Handover)
	defer cancel()
	answer := make(chan handoverAnswer, 1)
	select {
	case a.handovers <- handoverRequest{to: to, answer: answer}:
	case <-ctx.Done():
		return control.Failover{}, fmt.Errorf("%s is not active: %s", a.cfg.Node, a.current().report.Reason)
	}
	approved := <-answer
	if approved.err != nil {
		return control.Failover{}, approved.err
	}

	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), a.cfg.HandoverTime())
	defer cancel()
	active, found := a.awaitActive(ctx, approved.epoch)
	switch obstacle := custody.Obstacle(a.view()); {
	case !found && obstacle != "":
		return control.Failover{}, fmt.Errorf("%s has stepped down, but %s", a.cfg.Node, obstacle)
	case !found:
		return control.Failover{}, fmt.Errorf("%s has stepped down, but no node has taken over within %s: see agentctl status", a.cfg.Node, a.cfg.HandoverTime())
	case active.Member.Node != approved.successor:
		return control.Failover{}, fmt.Errorf("%s did not take over, and %s is active instead", approved.successor, active.Member.Node)
	default:
		return control.Failover{From: a.cfg.Node, To: approved.successor, Epoch: active.Claims}, nil
	}
}

// fillVacancy is a failover in maintenance with no active to hand over.
func (a *agent) fillVacancy(ctx context.Context, view gossip.View, wanted string) (control.Failover, error) {
	record := view.Self.Record
	// The order holds for the whole epoch, so it is not given across one broken link.
	if primaryIsTrusted(view) || view.Self.Trust != gossip.Doubts {
		return control.Failover{}, a.noActive()
	}
	if !view.HasQuorum() { // as with half of a pair, which would otherwise take over through its external etcd
		return control.Failover{}, fmt.Errorf("in maintenance a failover needs %d of %d nodes, and %s is in touch with %d: start another or, if %s is off, run agentctl failover --force",
			view.Majority(), view.Nodes(), a.cfg.Node, view.InTouch(), record.Primary.Node)
	}
	to, err := election.MoveTo(view, wanted)
	if err != nil {
		return control.Failover{}, err
	}
	if err := a.giveOrder(ctx, gossip.Move, gossip.Order{To: to, Epoch: record.Epoch}); err != nil {
		return control.Failover{}, err
	}
	active, served := a.awaitActive(ctx, record.Epoch)
	if !served {
		return control.Failover{}, fmt.Errorf("%s may take over now, but does not serve yet: see agentctl status", to)
	}
	return control.Failover{From: record.Primary.Node, To: active.Member.Node, Epoch: active.Claims}, nil
}

package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// This file is agentctl format_shared_disk.

// formatRequest is an operator's order. A term carries it out, so no other node can have the disk meanwhile.
type formatRequest struct {
	plan control.FormatPlan
	// reached is what the record said of the disk. If that has changed, a node has served from it since.
	reached replicate.SharedDisk
	done    chan error
}

func (f *formatRequest) finish(err error) {
	if f != nil {
		f.done <- err
	}
}

// formatError is no fault of the node.
type formatError struct{ error }

func (a *agent) planFormat(ctx context.Context) (plan control.FormatPlan, err error) {
	s := a.current()
	holder, held := a.view().Find(func(r gossip.Report) bool { return r.Claims != 0 || r.Trust == gossip.Trusts })
	switch {
	case s.report.Charter == nil:
		return plan, fmt.Errorf("the disk is marked with the cluster's id, and %s belongs to no cluster yet: %s", a.cfg.Node, s.report.Reason)
	case !s.report.Record.OnSharedDisk():
		return plan, errNoSharedDisk
	case a.isWitness(a.cfg.Node):
		return plan, fmt.Errorf("%s is a witness; run this on a node that has the disk", a.cfg.Node)
	case s.misconfigured() != nil:
		return plan, s.misconfigured()
	case held:
		return plan, fmt.Errorf("the shared disk is in use by %s, and is never formatted under an active; to drop messages, see agentctl purge_queue", holder.Record.Primary.Node)
	}
	plan = control.FormatPlan{Node: a.cfg.Node, Device: a.cfg.SharedDisk.Device, Unread: s.shared.kind == replicate.DRBD, Served: !election.Unformatted(s.report.Record)}
	ctx, cancel := context.WithTimeout(ctx, a.cfg.SharedDisk.Timeout)
	defer cancel()
	if plan.Unread {
		_, err = a.lookAtDisk(ctx)
	} else {
		plan.Holds, err = a.shared.disk.Contents(ctx, s.report.Charter.Cluster)
	}
	return plan, err
}

// orderFormat makes this node a candidate whatever the device holds, and returns once the cluster serves.
func (a *agent) orderFormat(ctx context.Context, approved control.FormatPlan) (control.Failover, error) {
	before := a.current().report.Record
	plan, err := a.planFormat(ctx)
	if plan.Force = approved.Force; err != nil {
		return control.Failover{}, err
	} else if plan != approved {
		return control.Failover{}, errPlanChanged
	} else if err := plan.Check(); err != nil {
		return control.Failover{}, err
	}
	order := &formatRequest{plan: plan, reached: before.Shared, done: make(chan error, 1)}
	if !a.shared.pendingFormat.CompareAndSwap(nil, order) {
		return control.Failover{}, errors.New("the disk is being formatted already; see agentctl status")
	}
	a.update(func(s *state) { s.shared.formats, s.unfitUntil = true, time.Time{} })
	defer a.update(func(s *state) { s.shared.formats = false })

	ctx, cancel := context.WithTimeout(ctx, a.cfg.HandoverTime())
	defer cancel()
	select {
	case err = <-order.done:
	case <-ctx.Done():
		if a.shared.pendingFormat.CompareAndSwap(order, nil) {
			return control.Failover{}, fmt.Errorf("nothing was formatted, since %s could not take the disk: %s", a.cfg.Node, a.current().report.Reason)
		}
		err = <-order.done
	}
	if err != nil {
		return control.Failover{}, err
	}
	active, found := a.awaitActive(ctx, before.Epoch)
	if !found {
		return control.Failover{}, fmt.Errorf("the disk is formatted, but no node serves yet (%s): see agentctl status", a.current().report.Reason)
	}
	_, _ = a.lookAtDisk(ctx)
	return control.Failover{To: active.Member.Node, Epoch: active.Claims}, nil
}

func (h *diskHold) format(ctx context.Context, order *formatRequest) error {
	plan, cluster := order.plan, clusterOf(h.current().report.Charter)
	holds, err := h.shared.disk.Contents(ctx, cluster)
	found := plan
	found.Holds = holds
	switch {
	case err != nil:
	case found.Check() != nil:
		err = found.Check()
	case holds != plan.Holds && !plan.Unread || h.record.Shared != order.reached:
		err = errPlanChanged
	default:
		h.Log.Warn("formatting "+plan.Device+", at an operator's command", "held", holds)
		err = h.shared.disk.Format(ctx, cluster)
	}
	if err != nil {
		return formatError{err}
	}
	return nil
}

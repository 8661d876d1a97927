package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file is agentctl fence.

func (a *agent) routeFence(t gate.Table, mayForward bool) {
	// standIn is the node that fences this one, since none can see itself off.
	standIn := func(plan control.FencePlan) (string, bool) {
		peer, found := a.view().Find(func(r gossip.Report) bool { return r.Member.Node != a.cfg.Node && r.Role != control.RoleWitness })
		return peer.Member.Node, found && mayForward && plan.Node == a.cfg.Node && !plan.Confirm
	}
	t.Read(control.FenceRoute, gate.Administrator, func(w http.ResponseWriter, r *http.Request) {
		confirm, _ := strconv.ParseBool(r.FormValue("confirm"))
		plan := control.FencePlan{Node: r.FormValue("node"), Confirm: confirm}
		var err error
		if peer, forward := standIn(plan); forward {
			err = a.askPeer(r.Context(), peer, http.MethodGet, control.FenceRoute+"?node="+url.QueryEscape(plan.Node), nil, &plan)
		} else {
			plan, err = a.planFence(r.Context(), plan.Node, plan.Confirm)
		}
		answer(w, plan, err)
	})
	t.Add("POST "+control.FenceRoute, gate.Administrator, gate.SmallBody, gate.Audited("fence", "node", "confirm", "reboot"), func(w http.ResponseWriter, r *http.Request) {
		var done control.Fenced
		plan, err := decodeCommand[control.FencePlan](r)
		if peer, forward := standIn(plan); err == nil && forward {
			err = a.askPeer(r.Context(), peer, http.MethodPost, control.FenceRoute, plan, &done)
		} else if err == nil {
			done, err = a.fence(context.WithoutCancel(r.Context()), plan) // the one who asks may be about to go off
		}
		answer(w, done, err)
	})
	t.Add("POST "+control.FenceTestRoute, gate.Administrator, gate.SmallBody, gate.Unaudited, func(w http.ResponseWriter, r *http.Request) {
		if mayForward {
			answer(w, a.testFencing(r.Context()), nil)
		} else {
			answer(w, a.checkDevices(r.Context()), nil)
		}
	})
}

func (a *agent) readHolders(ctx context.Context) (etcd.Snapshot, error) {
	client := a.managed.etcd.Load()
	if client == nil {
		return etcd.Snapshot{}, errors.New(a.current().report.Reason)
	}
	return client.Read(ctx)
}

// planFence reads the node's entry. The error is the reason for a refusal.
func (a *agent) planFence(ctx context.Context, node string, confirm bool) (control.FencePlan, error) {
	snapshot, err := a.readHolders(ctx)
	view := a.view()
	peer, entry := view.Peer(node), snapshot.Holder(node)
	switch leads := view.Self.Claims != 0 && view.Self.Claims == snapshot.Record.Epoch; {
	case !slices.Contains(a.nodeNames(), node) && entry.Revision == 0:
		err = fmt.Errorf("the cluster has no node named %q", node)
	case confirm && (node == a.cfg.Node || peer.Contact == gossip.Heard):
		err = fmt.Errorf("%s is not off: its daemon still answers; turn it off first, or run agentctl fence %[1]s", node)
	case !confirm && !a.cfg.Fence.HasDeviceFor(node):
		err = fmt.Errorf("%s has no device that fences %s; add one under [fence.NAME], or turn the node off yourself and run agentctl fence --confirm %[2]s", a.cfg.Node, node)
	case err != nil:
		err = fmt.Errorf("only the side with a quorum fences, and %s has none (%w); use a node that has one or, if it is lost for good, agentctl failover --force", a.cfg.Node, err)
	case node == a.cfg.Node:
		err = fmt.Errorf("%s cannot fence itself, and is in touch with no node that could", node)
	case !view.HasQuorum() && !leads:
		err = fmt.Errorf("only the side with a quorum fences, and %s is in touch with %d of %d nodes; run this on the active", a.cfg.Node, view.InTouch(), view.Nodes())
	case confirm && snapshot.Lease != 0 && snapshot.Record.Primary.Node == node:
		err = fmt.Errorf("%s still holds its lease in etcd; if it is off, that runs out in %s, so try again", node, a.cfg.Timeouts.Lease)
	}
	active, _ := view.Active()
	return control.FencePlan{
		Node: node, Confirm: confirm, Reboot: !a.cfg.Fence.StayOff,
		Active: active.Member.Node == node, HostIsUp: peer.Contact == gossip.Refusing || peer.Foreign != nil,
		Etcd: view.Self.Charter.Etcd(), Revision: entry.Revision,
	}, err
}

// fence unlists only the entry that was there before the node went off, or before the operator was asked.
func (a *agent) fence(ctx context.Context, approved control.FencePlan) (done control.Fenced, err error) {
	client := a.managed.etcd.Load() // first, so that the plan's revision is never taken to a later etcd
	plan, err := a.planFence(ctx, approved.Node, approved.Confirm)
	if err != nil {
		return done, err
	}
	if client == nil || plan.Confirm && plan.Revision != 0 && (plan.Etcd != approved.Etcd || plan.Revision != approved.Revision) {
		return done, errPlanChanged
	}
	unlist := func() error {
		after, err := client.Unlist(ctx, etcd.Holder{Node: plan.Node, Revision: plan.Revision})
		if err != nil {
			return fmt.Errorf("%s is off, but that may not have been recorded (%w); see agentctl status", plan.Node, err)
		} else if after.Holder(plan.Node).Revision != 0 {
			return fmt.Errorf("%s has been running since this command began, and may hold the managed resources; see agentctl status", plan.Node)
		}
		return nil
	}
	if plan.Confirm {
		a.Log.Warn("an operator vouches that " + plan.Node + " is off")
		return control.Fenced{Node: plan.Node, By: a.cfg.Node, Devices: []string{}}, unlist()
	}
	a.Log.Warn("fencing " + plan.Node + ", at an operator's command")
	done = a.fenceNode(ctx, plan.Node, func(failure error) {
		if failure != nil {
			err = fmt.Errorf("%s may still be running: %w; see agentctl fence --test", plan.Node, failure)
		} else {
			err = unlist()
		}
	})
	return done, err
}

// testFencing has every node in touch check its devices.
func (a *agent) testFencing(ctx context.Context) []control.FenceCheck {
	view, nodes := a.view(), a.nodeNames()
	found := make([][]control.FenceCheck, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() {
			var err error
			switch {
			case node == a.cfg.Node:
				found[i] = a.checkDevices(ctx)
			case view.Peer(node).Contact != gossip.Heard:
				err = errors.New("it is not heard")
			default:
				err = a.askPeer(ctx, node, http.MethodPost, control.FenceTestRoute, nil, &found[i])
			}
			if err != nil {
				found[i] = []control.FenceCheck{{From: node, Trouble: err.Error()}}
			}
		})
	}
	asking.Wait()
	return append([]control.FenceCheck{}, slices.Concat(found...)...)
}

// mayHoldResources returns an error unless the node is this one, or is known to run no managed resource.
func (a *agent) mayHoldResources(ctx context.Context, node string) error {
	if !a.needsCustody(a.current().report.Record) || node == a.cfg.Node {
		return nil
	}
	snapshot, err := a.readHolders(ctx)
	peer := a.view().Peer(node)
	stuck := peer.Contact == gossip.Heard && peer.Report.Custody.Stuck != "" // and may have yet to list itself
	if err == nil && (stuck || snapshot.Holder(node).Revision != 0) {
		err = fmt.Errorf("%s may still be running the managed resources; run agentctl fence %[1]s, or turn it off yourself and run agentctl fence --confirm %[1]s", node)
	}
	return err
}

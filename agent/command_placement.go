package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/custody"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file is the commands by which an operator says where the service may run.

func (a *agent) setMaintenance(ctx context.Context, request control.Switch) (control.Ordered, error) {
	if request.Node != "" {
		return control.Ordered{}, errors.New("maintenance is for the whole cluster; leave the node out, or put it in standby")
	}
	if err := a.giveOrder(ctx, gossip.Maintenance, gossip.Order{On: request.On}); err != nil {
		return control.Ordered{}, err
	}
	a.Log.Info("an operator has set maintenance", "on", request.On)
	return a.awaitOrderEffect(ctx, control.Switch{On: request.On}), nil
}

func (a *agent) setStandby(ctx context.Context, request control.Switch) (control.Ordered, error) {
	if err := a.checkNodeName(request.Node); err != nil {
		return control.Ordered{}, err
	}
	if a.isWitness(request.Node) {
		return control.Ordered{}, fmt.Errorf("%s is a witness, and never serves", request.Node)
	}
	if request.On {
		if err := election.MayStandBy(a.view(), request.Node); err != nil {
			return control.Ordered{}, err
		}
	}
	if err := a.giveOrder(ctx, gossip.Standby(request.Node), gossip.Order{On: request.On}); err != nil {
		return control.Ordered{}, err
	}
	a.Log.Info("an operator has set standby", "node", request.Node, "on", request.On)
	ordered := a.awaitOrderEffect(ctx, request)
	if request.On {
		ordered.Note = strings.TrimSpace(ordered.Note + " " + a.awaitVacated(ctx, request.Node))
	}
	return ordered, nil
}

// awaitVacated returns once a node on standby has no clients and no masters, or else a sentence about what it still has.
func (a *agent) awaitVacated(ctx context.Context, node string) string {
	ctx, cancel := context.WithTimeout(ctx, a.cfg.Timeouts.Handover)
	defer cancel()
	var masters int
	a.await(ctx, func(view gossip.View) bool {
		active, served := view.Active()
		if masters = 0; !served || active.Member.Node == node {
			return true
		}
		if isClustered(active.Mode) {
			masters = active.Mode.Masters[node]
		}
		_, accepts := view.Find(func(r gossip.Report) bool { return r.Member.Node == node && r.Accepts })
		// The active's count is of use only if it was taken after the order had reached it.
		counted := !isClustered(active.Mode) || slices.Contains(active.Yielding, node)
		return !accepts && (masters == 0 && counted || view.InMaintenance())
	})
	if masters == 0 {
		return ""
	}
	return fmt.Sprintf("%s is still the master of %s, which move once another node may take them and is in sync: see agentctl list_queues.", node, english.Plural(masters, "queue", ""))
}

// awaitOrderEffect waits for a takeover that an order brings about.
func (a *agent) awaitOrderEffect(ctx context.Context, request control.Switch) control.Ordered {
	ctx, cancel := context.WithTimeout(ctx, a.cfg.HandoverTime())
	defer cancel()
	began := time.Now()
	a.await(ctx, func(view gossip.View) bool {
		if time.Since(began) > a.cfg.Timeouts.Handover && !custody.Moving(view) {
			return true
		}
		if active, served := view.Active(); served {
			return view.InMaintenance() || !view.OnStandby(active.Member.Node) || len(election.HandoverTargets(view)) == 0
		}
		return len(election.Candidates(view)) == 0
	})
	view := a.view()
	active, _ := view.Active()
	return control.Ordered{Switch: request, Active: active.Member.Node, Note: election.Outlook(view)}
}

func (a *agent) cleanup(ctx context.Context, request control.CleanupRequest, mayForward bool) (control.Cleanup, error) {
	nodes := a.nodeNames()
	if !mayForward {
		nodes = []string{a.cfg.Node}
	} else if request.Node != "" {
		if err := a.checkNodeName(request.Node); err != nil {
			return control.Cleanup{}, err
		}
		nodes = []string{request.Node}
	}
	if slices.Contains(nodes, a.cfg.Node) {
		a.Log.Info("an operator has cleared this node's fail count")
		a.update(func(s *state) {
			a.failCount.Clear()
			s.report.Failures, s.report.Unheeded, s.unfitUntil = nil, "", time.Time{}
		})
	}
	peers := slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return name == a.cfg.Node })
	_, missed := askPeers[control.Cleanup](ctx, a, peers, http.MethodPost, control.CleanupRoute, request)
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return slices.Contains(missed, name) })
	if len(nodes) == 0 {
		return control.Cleanup{}, fmt.Errorf("%s does not answer; a node's fail count is also cleared when its warrend starts", request.Node)
	}
	return control.Cleanup{Nodes: nodes, Missed: missed}, nil
}

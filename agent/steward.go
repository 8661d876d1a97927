package agent

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/api"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/failcount"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/history"
	"github.com/warrenmq/warren/agent/internal/probe"
	"github.com/warrenmq/warren/agent/internal/rolecommand"
)

// This file starts what looks after the service on every node, and shows it to operators.

// housekeepingInterval is how often links, ping targets, orders and fail counts are looked at.
const housekeepingInterval = time.Second

// housekeeping is what a node keeps about the service from one term to the next.
type housekeeping struct {
	monitor     probe.Monitor
	roleCommand *rolecommand.Runner
	// outage belongs to the goroutine that takes the roles.
	outage history.Outage
	// failCount is guarded by the agent's mu.
	failCount failcount.Counter

	// keepingOrders is held while they are written. keptOrders are on the disk.
	keepingOrders sync.Mutex
	keptOrders    keptOrders

	historyMu sync.Mutex
	takeovers takeovers
}

func (a *agent) openHousekeeping() (err error) {
	settings := a.cfg.Service
	a.failCount = failcount.Counter{Threshold: settings.MigrationThreshold, Timeout: settings.FailureTimeout}
	if len(settings.PingTargets) > 0 {
		if err := probe.MayPing(); err != nil {
			return a.cfg.Problem("service.ping_targets", "%w; run as root, or with AmbientCapabilities=CAP_NET_RAW", err)
		}
	}
	if a.roleCommand, err = rolecommand.New(settings.OnRoleChange, settings.OnRoleChangeTimeout, a.cfg.Node, a.Log); err != nil {
		return a.cfg.Problem("service.on_role_change", `%w; name a program that this user may run, and its arguments, as ["/path", "argument"]`, err)
	}
	return nil
}

func (a *agent) closeHousekeeping() {
	a.roleCommand.Tell(rolecommand.Stopped, a.current().report.Record.Epoch, "warrend has stopped")
	a.roleCommand.Close()
}

// runHousekeeping does not wait for the tasks that write, which hang if the disk does.
func (a *agent) runHousekeeping(ctx context.Context) {
	a.update(func(s *state) { s.report.Priority = a.cfg.Service.Priority })
	go a.keepOrders(ctx)
	go a.keepHistory(ctx)
	go a.gateNode.keepLogouts(ctx)
	go a.gateNode.keepTrail(ctx)
	defer background(a.watchPingTargets)()
	every(ctx, housekeepingInterval, func() {
		peers, linkTrouble := a.mesh.Peers(), a.linkTrouble()
		a.update(func(s *state) {
			a.failCount.Observe(time.Now(), peers)
			r := &s.report
			r.Failures, r.LinkTrouble = a.failCount.Failures(), linkTrouble
			if r.Claims != 0 && r.Role == control.RoleActive || r.Record.Primary != r.Member {
				r.Resigned = ""
			}
		})
	})
}

func (a *agent) routeService(t gate.Table, mayForward bool) {
	t.Add("POST "+control.CleanupRoute, gate.Administrator, gate.SmallBody, gate.Audited("clean up", "node"), handle(func(ctx context.Context, request control.CleanupRequest) (control.Cleanup, error) {
		return a.cleanup(ctx, request, mayForward)
	}))
	t.Read(control.HistoryRoute, gate.Monitoring, func(w http.ResponseWriter, r *http.Request) {
		if mayForward {
			answer(w, a.history(r.Context()), nil)
		} else {
			answer(w, a.ownTakeovers(), nil)
		}
	})
	if mayForward {
		t.Add("PUT "+control.MaintenanceRoute, gate.Administrator, gate.SmallBody, gate.Audited("set maintenance", "on"), handle(a.setMaintenance))
		t.Add("PUT "+control.StandbyRoute, gate.Administrator, gate.SmallBody, gate.Audited("set standby", "node", "on"), handle(a.setStandby))
	} else {
		t.Add("PUT "+ordersRoute, gate.Peers, gate.SmallBody, gate.Unaudited, handle(a.takeOrders))
	}
}

// handle serves a command whose request is the body.
func handle[Request, Result any](command func(context.Context, Request) (Result, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := api.Decode(r, &request); err != nil {
			gate.Answer(w, nil, err)
			return
		}
		result, err := command(r.Context(), request)
		answer(w, result, err)
	}
}

// askPeers puts a request to several peers at once, and returns the answers by name.
func askPeers[Result any](ctx context.Context, a *agent, peers []string, method, route string, body any) (answers map[string]Result, missed []string) {
	ctx, cancel := context.WithTimeout(ctx, a.cfg.Timeouts.Handover)
	defer cancel()
	view, results, answered := a.view(), make([]Result, len(peers)), make([]bool, len(peers))
	var calls sync.WaitGroup
	for i, peer := range peers {
		if view.Peer(peer).Contact == gossip.Heard {
			calls.Go(func() { answered[i] = a.askPeer(ctx, peer, method, route, body, &results[i]) == nil })
		}
	}
	calls.Wait()
	answers, missed = map[string]Result{}, []string{}
	for i, peer := range peers {
		if answered[i] {
			answers[peer] = results[i]
		} else {
			missed = append(missed, peer)
		}
	}
	return answers, missed
}

func nodePlacement(view gossip.View, name string) control.Placement {
	report, _ := view.Find(func(r gossip.Report) bool { return r.Member.Node == name })
	return control.Placement{Standby: view.OnStandby(name), Priority: report.Priority, Failures: report.Failures}
}

func (a *agent) serviceWarnings(view gossip.View) []string {
	warnings := election.PlacementWarnings(view)
	if err := a.roleCommand.Trouble(); err != nil {
		warnings = append(warnings, err.Error())
	}
	return warnings
}

func (a *agent) checkNodeName(name string) error {
	if !a.roster().Has(name) {
		return fmt.Errorf("the cluster has no node named %q", name)
	}
	return nil
}

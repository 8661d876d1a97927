package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/api"
	"github.com/warrenmq/warren/agent/internal/gate"
)

// This file is the table of routes. One that belongs to a single command is added in that command's file.

const (
	requestTimeout = 10 * time.Second
	// commandTimeout bounds an operation of the broker, with the wait for an active and for the commit.
	commandTimeout = 20 * time.Second
)

// routes is the table of all that a node serves to operators or, with mayForward unset, to its peers.
func (a *agent) routes(mayForward bool) gate.Table {
	t := gate.NewTable()
	a.routeProbes(t)
	a.gate.AddSessionRoutes(t)
	a.gate.AddEpochRoute(t)
	t.Add("POST "+accountRoute, gate.Peers, gate.SmallBody, gate.Unaudited, handlePeer(a.gateNode.ownAccount))
	t.Add("PUT "+logoutsRoute, gate.Peers, maxLogoutsBytes, gate.Unaudited, handlePeer(a.gateNode.logouts.add))
	a.gateNode.routeAudit(t)
	a.routeNodes(t)
	a.routeCommands(t, mayForward)
	a.routeForce(t, mayForward)
	a.routeReset(t)
	a.routeMembership(t, mayForward)
	a.routeVerify(t, mayForward)
	a.routeFence(t, mayForward)
	a.routeSharedDisk(t)
	a.routeDoctor(t)
	a.routeStopCheck(t, mayForward)
	a.routeService(t, mayForward)
	a.routeTransfers(t)
	a.routeBootImport(t)
	api.AddRoutes(t, a.apiService, func() { go a.reportBroker() }) // the mode may have changed
	return t
}

func (a *agent) routeCommands(t gate.Table, mayForward bool) {
	t.Read(control.StatusRoute, gate.Monitoring, func(w http.ResponseWriter, _ *http.Request) { answer(w, a.status(), nil) })
	t.Add("POST "+control.FailoverRoute, gate.Administrator, gate.SmallBody, gate.Audited("fail over", "to"),
		handleWith(decodeFailover, func(ctx context.Context, request control.FailoverRequest) (control.Failover, error) {
			return a.requestFailover(ctx, request, mayForward)
		}))
	t.Add("POST "+control.ReloadRoute, gate.Administrator, gate.SmallBody, gate.Audited("reload"), func(w http.ResponseWriter, _ *http.Request) {
		done, err := a.reload()
		gate.Answer(w, done, err)
	})
	t.Add("PUT "+control.LimitsRoute, gate.Administrator, gate.SmallBody, gate.Audited("set alarm limits", "vm_memory_high_watermark", "disk_free_limit"),
		handle(func(ctx context.Context, limits control.Limits) (control.LimitsSet, error) {
			return a.setLimits(ctx, limits, mayForward), nil
		}))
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
		t.Add("PUT "+control.MaintenanceRoute, gate.Administrator, gate.SmallBody, gate.Audited("set maintenance", "on"), handleWith(decodeSwitch, a.setMaintenance))
		t.Add("PUT "+control.StandbyRoute, gate.Administrator, gate.SmallBody, gate.Audited("set standby", "node", "on"), handleWith(decodeSwitch, a.setStandby))
	} else {
		t.Add("PUT "+ordersRoute, gate.Peers, gate.SmallBody, gate.Unaudited, handlePeer(a.takeOrders))
	}
}

func (a *agent) routeSharedDisk(t gate.Table) {
	t.Read(control.FormatRoute, gate.LocalOnly, func(w http.ResponseWriter, r *http.Request) {
		plan, err := a.planFormat(r.Context())
		answer(w, plan, err)
	})
	t.Add("POST "+control.FormatRoute, gate.LocalOnly, gate.SmallBody, gate.Audited("format the shared disk", "device", "holds", "force"), handle(a.orderFormat))
	t.OnActive().Add("POST "+control.LeaveDiskRoute, gate.Administrator, gate.NoBody, gate.Audited("leave the shared disk"), func(w http.ResponseWriter, r *http.Request) {
		done, err := a.leaveSharedDisk(r.Context())
		answer(w, done, err)
	}).Timeout = control.LongestDiskCopy
	t.Add("POST "+control.FencePeerRoute, gate.LocalOnly, gate.NoBody, gate.Unaudited, func(w http.ResponseWriter, r *http.Request) {
		answer(w, struct{}{}, a.fenceDRBDPeer(r.Context(), r.FormValue("resource")))
	})
}

// routeProbes need no login, so the answers say nothing about the cluster.
func (a *agent) routeProbes(t gate.Table) {
	for route, passes := range map[string]func(state) bool{
		control.LiveRoute:    func(state) bool { return true },
		control.ClientsRoute: func(s state) bool { return s.report.Accepts },
		control.ActiveRoute:  func(s state) bool { return s.report.Accepts && s.report.Role == control.RoleActive },
	} {
		t.Read(route, gate.Public, func(w http.ResponseWriter, _ *http.Request) {
			if passes(a.current()) {
				fmt.Fprintln(w, "yes")
			} else {
				http.Error(w, "no", http.StatusServiceUnavailable)
			}
		})
	}
}

var errPlanChanged = errors.New("the cluster has changed since the question was asked, so nothing was done; run the command again")

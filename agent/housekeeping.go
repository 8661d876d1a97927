package agent

import (
	"context"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/failcount"
	"github.com/warrenmq/warren/agent/internal/history"
	"github.com/warrenmq/warren/agent/internal/probe"
	"github.com/warrenmq/warren/agent/internal/rolecommand"
)

// This file starts the slow background work of every node, and holds what outlasts a term.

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
	if a.roleCommand, err = rolecommand.New(settings.OnRoleChange, settings.OnRoleChangeTimeout, a.cfg.Node, a.Log); err != nil {
		return a.cfg.Problem("service.on_role_change", `%w; name a program that this user may run, and its arguments, as ["/path", "argument"]`, err)
	}
	return nil
}

// checkMayPing is no part of Check, whose user lacks the capabilities that the unit gives.
func (a *agent) checkMayPing() error {
	if len(a.cfg.Service.PingTargets) == 0 {
		return nil
	}
	if err := probe.MayPing(); err != nil {
		return a.cfg.Problem("service.ping_targets", "%w; run as root, or with AmbientCapabilities=CAP_NET_RAW", err)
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

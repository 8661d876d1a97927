package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/custody"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/metrics"
	"github.com/warrenmq/warren/fence"
)

// This file uses and checks the fence devices.

// recheckInterval is the longest wait before a device that has failed is checked again.
const recheckInterval = time.Minute

// fenceLevels are the devices that fence a node, in the order to try them.
func (a *agent) fenceLevels(node string) (fenceLevels []fence.Level) {
	byNumber := map[int]fence.Level{}
	for _, d := range a.cfg.Fence.Devices {
		if params, fences := d.For(node); fences {
			byNumber[d.Level] = append(byNumber[d.Level], fence.Device{Name: d.Name, Agent: d.Agent, Options: params, Timeout: d.Timeout, Redact: a.cfg.Redact})
		}
	}
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		fenceLevels = append(fenceLevels, byNumber[number])
	}
	return fenceLevels
}

// fenceNode reports the outcome to the callback, and only then turns the node on again. It does
// that after a fence that is called off too, which may be because etcd needed that node's vote.
func (a *agent) fenceNode(ctx context.Context, node string, report func(error)) control.Fenced {
	a.update(func(s *state) { s.report.Custody.Fencing = append(slices.Clone(s.report.Custody.Fencing), node) })
	defer a.update(func(s *state) {
		at := slices.Index(s.report.Custody.Fencing, node)
		s.report.Custody.Fencing = slices.Delete(slices.Clone(s.report.Custody.Fencing), at, at+1)
	})
	done := control.Fenced{Node: node, By: a.cfg.Node}
	level, err := fence.Off(ctx, a.fenceLevels(node))
	switch {
	case err == nil:
		for _, device := range level {
			done.Devices = append(done.Devices, device.Name)
		}
		a.events.Fence(metrics.Succeeded)
		a.Log.Warn("fenced "+node+", which is confirmed off", "devices", strings.Join(done.Devices, ","))
	case ctx.Err() != nil:
		a.events.Fence(metrics.CalledOff)
		a.Log.Warn("no longer fencing "+node, "because", err)
	default:
		a.events.Fence(metrics.Failed)
		a.Log.Error("could not fence "+node, "error", err)
	}
	if report(err); level == nil || a.cfg.Fence.StayOff {
		return done
	}
	if done.OnAgain, err = level.On(context.WithoutCancel(ctx)); err != nil {
		a.Log.Error("cannot turn "+node+" on again", "error", err)
		done.Trouble = err.Error()
	}
	return done
}

// vetDevices finds a device that cannot be run, or would confirm one node off by switching another.
func (a *agent) vetDevices(ctx context.Context) error {
	for _, d := range a.cfg.Fence.Devices {
		device := fence.Device{Agent: d.Agent, Timeout: d.Timeout}
		if _, err := device.Program(); err != nil {
			return a.cfg.Problem("fence."+d.Name+".agent", "%w; install it (the package is fence-agents), or give its path", err)
		}
		if d.SharesAddress() && device.GoesByAddress(ctx) {
			return a.cfg.Problem("fence."+d.Name+".agent", `switches the machine at its ip, whichever node is to be fenced; give each node its own, as nodes.n1.ip = "..."`)
		}
	}
	return nil
}

// keepCheckingDevices finds a broken device before it is needed.
func (a *agent) keepCheckingDevices(ctx context.Context) {
	if a.managed.watchdog == nil && len(a.cfg.Fence.Devices) == 0 || a.isWitness(a.cfg.Node) {
		return
	}
	a.await(ctx, func(view gossip.View) bool { return view.Settled() && !a.current().unswept })
	for ctx.Err() == nil {
		wait := a.cfg.Fence.CheckInterval
		if a.checkDevices(ctx); a.current().report.Custody.Troubles != nil {
			wait = min(wait, recheckInterval)
		}
		pause(ctx, wait)
	}
}

// checkDevices tries this node's watchdog, and each device by which it would fence another node.
func (a *agent) checkDevices(ctx context.Context) []control.FenceCheck {
	checks := []control.FenceCheck{}
	if a.isWitness(a.cfg.Node) { // which never takes over, and so never fences unasked
		return checks
	}
	// To open the watchdog would put off a reset that is due.
	if watchdog := a.managed.watchdog; watchdog != nil && a.current().uncleanBecause() == "" {
		checks = append(checks, a.fenceCheck(a.cfg.Node, "watchdog", fence.PowerOn, watchdog.Check()))
	}
	peers := a.peerNames()
	found := make([][]control.FenceCheck, len(peers))
	var asking sync.WaitGroup
	for i, node := range peers {
		asking.Go(func() {
			for _, device := range slices.Concat(a.fenceLevels(node)...) {
				found[i] = append(found[i], a.checkDevice(ctx, node, device))
			}
		})
	}
	asking.Wait()
	checks = append(checks, slices.Concat(found...)...)

	if ctx.Err() == nil {
		a.update(func(s *state) { s.report.Custody.Troubles = custody.Troubles(checks) })
	}
	return checks
}

func (a *agent) checkDevice(ctx context.Context, node string, device fence.Device) control.FenceCheck {
	heard := func() bool { return a.view().Peer(node).Contact == gossip.Heard }
	heardBefore := heard()
	power, err := device.Check(ctx)
	if power == fence.PowerOff && heardBefore {
		// Such a device would confirm every fence at once, unless the node has just gone.
		if pause(ctx, a.cfg.Timeouts.Silence); heard() {
			err = fmt.Errorf("it says that %s is off, though that is running, so it may be aimed at another machine", node)
		}
	}
	return a.fenceCheck(node, device.Name, power, err)
}

func (a *agent) fenceCheck(node, device string, power fence.Power, err error) control.FenceCheck {
	check := control.FenceCheck{From: a.cfg.Node, Node: node, Device: device, Power: string(power)}
	if err != nil {
		check.Trouble = err.Error()
	}
	return check
}

package agent

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/internal/alarm"
	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/replicate"
)

// This file watches the node's disk: that it takes writes, and that it has room. A node whose disk is full
// leaves the in-sync set, if it can be spared.

// probeInterval is how often the disk is tried, so that an idle node notices too.
const probeInterval = time.Second

// watchDisk writes to the disk and syncs it, at intervals.
func (a *agent) watchDisk(ctx context.Context) {
	probe := func() error {
		before := a.current()
		aside, spool := a.dir.SetAside(slices.Concat(before.tails, before.queuesAside)), broker.HasSpool(a.dir.Spool())
		a.update(func(s *state) { s.setAside, s.report.HasSpool = aside, spool })
		return a.dir.Probe()
	}
	a.keepProbing(ctx, a.cfg.DataDir, probe, func(s *state, err error) { s.probeTrouble = err })
}

// keepProbing gives each probe a goroutine that nobody waits for, since one that hangs cannot be called off.
func (a *agent) keepProbing(ctx context.Context, disk string, probe func() error, note func(*state, error)) {
	report := func(err error) { a.update(func(s *state) { note(s, err) }) }
	every(ctx, probeInterval, func() {
		outcome := make(chan error, 1)
		go func() { outcome <- probe() }()
		// Ticks that a paused process misses do not count.
		beat := time.NewTicker(a.cfg.Timeouts.Heartbeat)
		defer beat.Stop()
		for waited := time.Duration(0); ; {
			select {
			case err := <-outcome:
				report(err)
				return
			case <-beat.C:
				if waited += a.cfg.Timeouts.Heartbeat; waited >= a.cfg.Timeouts.Stall {
					report(fmt.Errorf("a write to %s has not finished in %s", disk, a.cfg.Timeouts.Stall))
				}
			case <-ctx.Done():
				return
			}
		}
	})
}

// withdrawAfter gives the others time to say that their disks have filled up too.
const withdrawAfter = time.Second

// watchRoom does not wait for the ballast, which hangs if the disk does.
func (a *agent) watchRoom(ctx context.Context) {
	complain := sync.OnceFunc(func() { a.Log.Warn("this node keeps no ballast for the day that its disk is full") })
	go every(ctx, alarm.Interval, func() {
		if err := a.alarms.TendBallast(); err != nil && a.current().diskTrouble() == nil && ctx.Err() == nil {
			complain()
		}
	})
	stayedAt := time.Now()
	every(ctx, alarm.Interval, func() {
		full := a.alarms.Full()
		if !full && !a.current().report.Full {
			stayedAt = time.Now()
			return
		}
		view := a.view()
		view.Self.Full = full
		var trouble error
		if !alarm.Withdraws(view) {
			stayedAt = time.Now()
		} else if time.Since(stayedAt) >= withdrawAfter {
			trouble = fmt.Errorf("the file system of %s is full, so the other nodes carry on without it until there is room", a.cfg.DataDir)
		}
		a.update(func(s *state) { s.report.Full, s.roomTrouble = view.Self.Full, trouble })
	})
}

// keepLinked links the copy to its peers, except while the node has withdrawn. An active hands over first.
func (a *agent) keepLinked(ctx context.Context, volume *replicate.Volume, identity datadir.Identity) {
	withdrawn := func(view gossip.View) bool {
		_, served := view.Active()
		return a.current().roomTrouble != nil && view.Self.Claims == 0 && served
	}
	for ctx.Err() == nil {
		unlink := background(func(ctx context.Context) { a.mesh.LinkVolume(ctx, volume, identity.Charter.Etcd(), identity.Disk) })
		a.await(ctx, withdrawn)
		unlink()
		a.await(ctx, func(gossip.View) bool { return a.current().roomTrouble == nil })
	}
}

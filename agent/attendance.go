package agent

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/broker"
)

// This file runs a broker on a node that is not active: in active-active, in a
// minority under autoheal, and until what those have left behind is dealt with.

// choreInterval is how often a follower asks whether it is current, and looks at its directories.
const choreInterval = time.Second

// attendance outlasts the passive role, since a takeover may fail, and ends where
// the broker is activated. While it runs, its own goroutine has its fields.
type attendance struct {
	*agent
	// halt is nil while it does not run.
	halt func()

	// front is nil while the node runs no broker, and doors while it takes no clients.
	front      *serving
	doors      *doors
	stopAsking func()
	// currentAt is when the front was last known to have every definition, or needed none.
	currentAt atomic.Pointer[time.Time]

	// leftovers is set while the node has, or may have, copies of mirrored queues or a spool.
	leftovers         bool
	choresAt, retryAt time.Time
	minoritySince     time.Time
	// shut is set while the front has had clients, and is to have none.
	shut bool
}

// resume does nothing if the attendance runs.
func (n *attendance) resume() {
	if n.halt == nil {
		n.halt = background(n.run)
	}
}

// suspend leaves the front and the doors as they are.
func (n *attendance) suspend() {
	if n.halt != nil {
		n.halt()
		n.halt = nil
	}
}

func (n *attendance) run(ctx context.Context) {
	n.leftovers = n.broker.HasLeftovers()
	n.watch(ctx, func(view gossip.View) time.Duration {
		n.step(ctx, view)
		if active, _ := view.Active(); n.front != nil || !n.minoritySince.IsZero() || isClustered(active.Mode) {
			return n.cfg.Timeouts.Heartbeat
		}
		return choreInterval
	})
}

func (n *attendance) step(ctx context.Context, view gossip.View) {
	if n.front != nil && n.front.service.Err() != nil {
		n.Log.Warn("the broker has ended, and starts again", "because", n.front.service.Err())
		n.rest(n.front.service.Err())
		n.end("this node's broker starts again")
	}
	chores := time.Since(n.choresAt) >= choreInterval
	if chores {
		n.choresAt = time.Now()
	}
	f := n.observe(view)
	n.setIsolated(f.Isolated())
	needed := f.Clustered || f.Isolated()
	if needed {
		n.leftovers = true // until it has looked
	} else if n.front != nil && (chores || n.doors != nil) {
		n.leftovers, f.Self.HasSpool = n.broker.HasLeftovers(), broker.HasSpool(n.dir.Spool())
	}

	refusal := f.Refusal()
	if n.front != nil && !needed && (!n.leftovers || n.doors != nil && refusal != "") {
		n.dismiss(ctx, "this node is passive")
		n.leftovers = n.broker.HasLeftovers() // a last publish may have made a spool
	}
	if n.front == nil && n.leftovers && !n.isStopping() && time.Now().After(n.retryAt) {
		n.begin()
	}
	if n.front == nil {
		return
	}
	if refusal == "" {
		n.admit(ctx)
	} else if n.doors != nil || chores && n.shut {
		n.refuse(ctx, refusal)
	}
}

func (n *attendance) observe(view gossip.View) election.Follower {
	now := time.Now()
	if !view.InMinority() {
		n.minoritySince = time.Time{}
	} else if n.minoritySince.IsZero() {
		n.minoritySince = now
	}
	f := election.Follower{
		View: view, Clustered: n.broker.Clustered(), Autoheal: n.cfg.PartitionHandling == config.Autoheal,
		Minority: !n.minoritySince.IsZero() && now.Sub(n.minoritySince) >= n.cfg.Timeouts.Silence,
	}
	if f.Isolated() { // so that its clients stay while it catches up
		n.currentAt.Store(&now)
	} else if f.Minority {
		n.currentAt.Store(nil)
	}
	at := n.currentAt.Load()
	f.Current = at != nil && now.Sub(*at) < choreInterval+n.cfg.Timeouts.Handover
	return f
}

func (n *attendance) setIsolated(isolated bool) {
	if n.isolated.Swap(isolated) == isolated {
		return
	}
	if n.changes.announce(); isolated {
		n.Log.Warn("this node is in a minority, and by autoheal confirms publishes into a spool on its own disk")
	}
}

func (n *attendance) begin() {
	service, err := n.broker.Attend()
	if err != nil {
		n.rest(fmt.Errorf("the broker cannot start: %w", err))
		return
	}
	n.front = &serving{service: service}
	n.attending.Store(n.front)
	n.update(func(s *state) { s.report.Attends, s.frontTrouble = true, nil })
	n.passOnAlarm()
	n.stopAsking = background(func(ctx context.Context) { n.keepAsking(ctx, service) })
}

// rest keeps a broker that fails again and again from doing so without a pause.
func (n *attendance) rest(why error) {
	if time.Since(n.retryAt) > provenAfter {
		n.retryAt = time.Now()
	} else {
		n.retryAt = time.Now().Add(choreInterval)
	}
	n.trouble(why)
}

func (n *attendance) trouble(err error) {
	n.update(func(s *state) { s.frontTrouble = fmt.Errorf("%s serves no clients: %w", n.cfg.Node, err) })
}

func (n *attendance) keepAsking(ctx context.Context, service *broker.Service) {
	every(ctx, choreInterval, func() {
		if service.Sync(ctx) != nil {
			return
		}
		if s := n.current(); s.diskTrouble() == nil {
			if n.currentAt.Store(new(time.Now())); !s.report.Accepts {
				n.changes.announce()
			}
		}
	})
}

func (n *attendance) admit(ctx context.Context) {
	if n.doors != nil {
		if len(n.doors.failed) > 0 {
			n.rest(<-n.doors.failed)
			n.closeDoors()
		}
		return
	}
	if time.Now().Before(n.retryAt) {
		return
	}
	var err error
	if n.doors, err = n.openDoors(ctx, n.front.service); err != nil {
		n.rest(err)
		return
	}
	n.shut = false
	n.update(func(s *state) { s.frontTrouble = nil })
	n.Log.Info("accepting clients")
}

// refuse is repeated, for the clients that were still logging in.
func (n *attendance) refuse(ctx context.Context, reason string) {
	if n.doors != nil {
		n.Log.Warn("closing the clients' connections: " + reason)
		n.closeDoors()
		n.shut = true
	}
	ctx, cancel := context.WithTimeout(ctx, n.cfg.Timeouts.Heartbeat)
	defer cancel()
	_ = n.front.service.Disconnect(ctx, reason) // they have been told, even if they are not gone yet
}

func (n *attendance) closeDoors() {
	n.doors.close()
	n.doors = nil
}

// dismiss is a drain that can afford to wait for slow clients and a slow active, since no takeover waits for it.
func (n *attendance) dismiss(ctx context.Context, reason string) {
	n.stopAccepting(reason)
	ctx, cancel := context.WithTimeout(ctx, n.cfg.Timeouts.Handover)
	defer cancel()
	defer n.cancelWithoutActive(cancel)()
	if err := n.front.service.Dismiss(ctx, reason); err != nil {
		n.Log.Warn("some clients may have to publish again", "error", err)
	}
	n.drain(reason)
}

func (n *attendance) stopAccepting(reason string) {
	if n.doors != nil {
		n.Log.Info("closing the clients' connections: " + reason)
	}
	n.closeDoors()
}

// drain ends the front, and gives the last confirms a moment to go out.
func (n *attendance) drain(reason string) {
	n.stopAccepting(reason)
	ctx, cancel := context.WithTimeout(context.Background(), n.cfg.Timeouts.Silence)
	defer cancel()
	if err := n.front.service.Drain(ctx); err != nil {
		n.Log.Warn("not every publish was confirmed before the broker stopped", "error", err)
	}
	n.end(reason)
}

func (n *attendance) end(reason string) {
	if front, doors := n.release(); front != nil {
		doors.close()
		n.closeService(front.service, reason)
	}
}

// release leaves the front and the doors to the caller. Either may be nil.
func (n *attendance) release() (front *serving, open *doors) {
	front, open, n.front, n.doors, n.shut = n.front, n.doors, nil, nil, false
	if front != nil {
		n.stopAsking()
		n.currentAt.Store(nil)
		n.attending.Store(nil)
		n.update(func(s *state) { s.report.Attends = false })
	}
	return front, open
}

// finish is for a node that takes no further role on this copy. The replay must still be running.
func (n *attendance) finish() {
	n.suspend()
	if n.front != nil && n.isStopping() {
		n.handOverMasters(n.front.service)
		n.drain("this node is shutting down")
	}
	n.end("this node is out of service")
	n.forget()
}

// forget clears what is true only of a follower.
func (n *attendance) forget() {
	n.minoritySince = time.Time{}
	n.setIsolated(false)
	n.update(func(s *state) { s.frontTrouble = nil })
}

// handOverMasters gives up once there is no active to appoint others.
func (a *agent) handOverMasters(service *broker.Service) {
	if service.Err() != nil || service.ModeState().Mirrored == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), a.cfg.Timeouts.Handover)
	defer cancel()
	defer a.cancelWithoutActive(cancel)()
	if err := service.HandOver(ctx); err != nil {
		a.Log.Warn("not every mirrored queue has been handed over, so the rest fail over", "error", err)
	}
}

func (a *agent) cancelWithoutActive(cancel context.CancelFunc) (stop func()) {
	return background(func(watching context.Context) {
		a.await(watching, func(view gossip.View) bool { _, served := view.Active(); return !served || !view.HasQuorum() })
		cancel()
	})
}

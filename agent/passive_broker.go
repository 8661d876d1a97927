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

// choreInterval is how often a passive's broker asks whether it is current, and looks at its directories.
const choreInterval = time.Second

// passiveBroker starts and stops that broker. It outlasts the passive role, since a takeover may fail, and ends where
// the broker is activated. While it runs, its own goroutine has its fields.
type passiveBroker struct {
	*agent
	// stopLoop is nil while it does not run.
	stopLoop func()

	// running is nil while the node runs no broker, and ports while it takes no clients.
	running     *runningBroker
	ports       *clientPorts
	stopSyncing func()
	// currentAt is when the broker was last known to have every definition, or needed none.
	currentAt atomic.Pointer[time.Time]

	// leftovers is set while the node has, or may have, copies of mirrored queues or a spool.
	leftovers         bool
	choresAt, retryAt time.Time
	minoritySince     time.Time
	// refusing is set while the broker has had clients, and is to have none.
	refusing bool
}

// resume does nothing if the loop runs already.
func (p *passiveBroker) resume() {
	if p.stopLoop == nil {
		p.stopLoop = background(p.run)
	}
}

// suspend leaves the broker and its ports as they are.
func (p *passiveBroker) suspend() {
	if p.stopLoop != nil {
		p.stopLoop()
		p.stopLoop = nil
	}
}

func (p *passiveBroker) run(ctx context.Context) {
	p.leftovers = p.broker.HasLeftovers()
	p.watch(ctx, func(view gossip.View) time.Duration {
		p.step(ctx, view)
		if active, _ := view.Active(); p.running != nil || !p.minoritySince.IsZero() || isClustered(active.Mode) {
			return p.cfg.Timeouts.Heartbeat
		}
		return choreInterval
	})
}

func (p *passiveBroker) step(ctx context.Context, view gossip.View) {
	if p.running != nil && p.running.service.Err() != nil {
		p.Log.Warn("the broker has ended, and starts again", "because", p.running.service.Err())
		p.backOff(p.running.service.Err())
		p.end("this node's broker starts again")
	}
	chores := time.Since(p.choresAt) >= choreInterval
	if chores {
		p.choresAt = time.Now()
	}
	f := p.observe(view)
	p.setIsolated(f.Isolated())
	needed := f.Clustered || f.Isolated()
	if needed {
		p.leftovers = true // until it has looked
	} else if p.running != nil && (chores || p.ports != nil) {
		p.leftovers, f.Self.HasSpool = p.broker.HasLeftovers(), broker.HasSpool(p.dir.Spool())
	}

	refusal := f.Refusal()
	if p.running != nil && !needed && (!p.leftovers || p.ports != nil && refusal != "") {
		p.dismiss(ctx, "this node is passive")
		p.leftovers = p.broker.HasLeftovers() // a last publish may have made a spool
	}
	if p.running == nil && p.leftovers && !p.isStopping() && time.Now().After(p.retryAt) {
		p.begin()
	}
	if p.running == nil {
		return
	}
	if refusal == "" {
		p.acceptClients(ctx)
	} else if p.ports != nil || chores && p.refusing {
		p.refuseClients(ctx, refusal)
	}
}

func (p *passiveBroker) observe(view gossip.View) election.Follower {
	now := time.Now()
	if !view.InMinority() {
		p.minoritySince = time.Time{}
	} else if p.minoritySince.IsZero() {
		p.minoritySince = now
	}
	f := election.Follower{
		View: view, Clustered: p.broker.Clustered(), Autoheal: p.cfg.PartitionHandling == config.Autoheal,
		Minority: !p.minoritySince.IsZero() && now.Sub(p.minoritySince) >= p.cfg.Timeouts.Silence,
	}
	if f.Isolated() { // so that its clients stay while it catches up
		p.currentAt.Store(&now)
	} else if f.Minority {
		p.currentAt.Store(nil)
	}
	at := p.currentAt.Load()
	f.Current = at != nil && now.Sub(*at) < choreInterval+p.cfg.Timeouts.Handover
	return f
}

func (p *passiveBroker) setIsolated(isolated bool) {
	if p.isolated.Swap(isolated) == isolated {
		return
	}
	if p.changes.announce(); isolated {
		p.Log.Warn("this node is in a minority, and by autoheal confirms publishes into a spool on its own disk")
	}
}

func (p *passiveBroker) begin() {
	service, err := p.broker.Attend()
	if err != nil {
		p.backOff(fmt.Errorf("the broker cannot start: %w", err))
		return
	}
	p.running = &runningBroker{service: service}
	p.asPassive.Store(p.running)
	p.update(func(s *state) { s.report.Attends, s.passiveTrouble = true, nil })
	p.passOnAlarm()
	p.stopSyncing = background(func(ctx context.Context) { p.keepSyncing(ctx, service) })
}

// backOff keeps a broker that fails again and again from doing so without a pause.
func (p *passiveBroker) backOff(why error) {
	if time.Since(p.retryAt) > provenAfter {
		p.retryAt = time.Now()
	} else {
		p.retryAt = time.Now().Add(choreInterval)
	}
	p.showTrouble(why)
}

func (p *passiveBroker) showTrouble(err error) {
	p.update(func(s *state) { s.passiveTrouble = fmt.Errorf("%s serves no clients: %w", p.cfg.Node, err) })
}

func (p *passiveBroker) keepSyncing(ctx context.Context, service *broker.Service) {
	every(ctx, choreInterval, func() {
		if service.Sync(ctx) != nil {
			return
		}
		if s := p.current(); s.diskTrouble() == nil {
			if p.currentAt.Store(new(time.Now())); !s.report.Accepts {
				p.changes.announce()
			}
		}
	})
}

func (p *passiveBroker) acceptClients(ctx context.Context) {
	if p.ports != nil {
		if len(p.ports.failed) > 0 {
			p.backOff(<-p.ports.failed)
			p.closePorts()
		}
		return
	}
	if time.Now().Before(p.retryAt) {
		return
	}
	var err error
	if p.ports, err = p.openClientPorts(ctx, p.running.service); err != nil {
		p.backOff(err)
		return
	}
	p.refusing = false
	p.update(func(s *state) { s.passiveTrouble = nil })
	p.Log.Info("accepting clients")
}

// refuseClients is repeated, for the clients that were still logging in.
func (p *passiveBroker) refuseClients(ctx context.Context, reason string) {
	if p.ports != nil {
		p.Log.Warn("closing the clients' connections: " + reason)
		p.closePorts()
		p.refusing = true
	}
	ctx, cancel := context.WithTimeout(ctx, p.cfg.Timeouts.Heartbeat)
	defer cancel()
	_ = p.running.service.Disconnect(ctx, reason) // they have been told, even if they are not gone yet
}

func (p *passiveBroker) closePorts() {
	p.ports.close()
	p.ports = nil
}

// dismiss is a drain that can afford to wait for slow clients and a slow active, since no takeover waits for it.
func (p *passiveBroker) dismiss(ctx context.Context, reason string) {
	p.stopAccepting(reason)
	ctx, cancel := context.WithTimeout(ctx, p.cfg.Timeouts.Handover)
	defer cancel()
	defer p.cancelWithoutActive(cancel)()
	if err := p.running.service.Dismiss(ctx, reason); err != nil {
		p.Log.Warn("some clients may have to publish again", "error", err)
	}
	p.drain(reason)
}

func (p *passiveBroker) stopAccepting(reason string) {
	if p.ports != nil {
		p.Log.Info("closing the clients' connections: " + reason)
	}
	p.closePorts()
}

// drain ends the broker, and gives the last confirms a moment to go out.
func (p *passiveBroker) drain(reason string) {
	p.stopAccepting(reason)
	ctx, cancel := context.WithTimeout(context.Background(), p.cfg.Timeouts.Silence)
	defer cancel()
	if err := p.running.service.Drain(ctx); err != nil {
		p.Log.Warn("not every publish was confirmed before the broker stopped", "error", err)
	}
	p.end(reason)
}

func (p *passiveBroker) end(reason string) {
	if running, ports := p.release(); running != nil {
		ports.close()
		p.closeService(running.service, reason)
	}
}

// release leaves the broker and its ports to the caller. Either may be nil.
func (p *passiveBroker) release() (running *runningBroker, open *clientPorts) {
	running, open, p.running, p.ports, p.refusing = p.running, p.ports, nil, nil, false
	if running != nil {
		p.stopSyncing()
		p.currentAt.Store(nil)
		p.asPassive.Store(nil)
		p.update(func(s *state) { s.report.Attends = false })
	}
	return running, open
}

// finish is for a node that takes no further role on this copy. The replay must still be running.
func (p *passiveBroker) finish() {
	p.suspend()
	if p.running != nil && p.isStopping() {
		p.handOverMasters(p.running.service)
		p.drain("this node is shutting down")
	}
	p.end("this node is out of service")
	p.clearState()
}

// clearState clears what is true only of a passive.
func (p *passiveBroker) clearState() {
	p.minoritySince = time.Time{}
	p.setIsolated(false)
	p.update(func(s *state) { s.passiveTrouble = nil })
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

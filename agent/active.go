package agent

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/rolecommand"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/replicate"
)

// term is one epoch as the active. Its resources are listed in the order that they start.
type term struct {
	*agent
	wonEpoch
	recovery
	// life ends when the term must, with the reason.
	life context.Context
	end  context.CancelCauseFunc

	// tenure is nil without managed resources, and stopGuarding with them.
	tenure        *tenure
	stopGuarding  func()
	awaitsCustody atomic.Bool

	// hold is nil without a shared disk.
	hold       *diskHold
	departures chan *departure

	writer  *replicate.Writer
	service *broker.Service
	ports   *clientPorts
	// setConfirmedAt is the latest time after which the in-sync set still followed this epoch.
	setConfirmedAt atomic.Pointer[time.Time]
}

// lead is the active role. It lasts until this node hands over or stands down.
func (a *agent) lead(ctx context.Context, passive *passiveBroker, won wonEpoch) {
	t := &term{agent: a, wonEpoch: won, recovery: recovery{failures: make(chan error, 1)}}
	t.life, t.end = context.WithCancelCause(ctx)
	defer t.end(nil)
	t.hold, t.departures = t.newHold(), make(chan *departure)
	a.Log.Info("taking over: "+won.reason, "epoch", won.record.Epoch, "in_sync", won.record.InSync.String())
	a.update(func(s *state) {
		s.report.Role, s.report.Claims, s.ledEpoch = control.RolePromoting, won.record.Epoch, won.record.Epoch
	})
	defer background(t.guard)()
	defer a.asActive.Store(nil)

	if err := t.start(passive); err != nil {
		t.noteTakeover(err)
		t.standDown(err)
		return
	}
	defer background(t.confirmBySet)()
	stopMonitor := background(t.watchBroker)
	successor, err := t.serve()
	stopMonitor()
	if t.isStopping() || err == nil && t.view().OnStandby(t.cfg.Node) {
		t.yieldMasters()
	}
	t.outage.Begin(time.Now(), t.cfg.Node)
	switch {
	case err == nil:
		t.handOver(successor)
	case t.isStopping():
		if t.ending.Reason = "warrend was told to stop"; !t.view().InMaintenance() {
			successor, _ = t.chooseSuccessor("") // with none, the cluster waits for this node's return
		}
		t.handOver(successor)
	default:
		t.standDown(err)
	}
}

func (t *term) start(passive *passiveBroker) (err error) {
	if err := t.takeCustody(); err != nil {
		return err
	}
	if t.writer, err = t.leadVolume(); err != nil {
		return err
	}
	if err := t.activate(passive); err != nil {
		return t.blame(err)
	}
	t.importIntoBlank()
	t.passOnAlarm()
	t.reportBroker()
	if t.life.Err() != nil { // the guard has given up on a disk that hung
		return context.Cause(t.life)
	}
	if t.ports == nil {
		if t.ports, err = t.openClientPorts(t.life, t.service); err != nil {
			return t.blame(err)
		}
	}
	if err := t.ports.openDedup(t.life, t.service); err != nil {
		return t.blame(err)
	}
	stale := t.mesh.Clients.Inherit(t.record.Epoch)
	if err := t.startResources(); err != nil {
		return err
	}
	if !t.await(t.life, func(gossip.View) bool { return len(t.vips()) == 0 || t.confirmed() }) {
		return context.Cause(t.life)
	}
	if err := t.floating.acquire(stale); err != nil {
		return t.blame(err)
	}
	t.servingSince = time.Now()
	t.noteTakeover(nil)
	defer t.roleCommand.Tell(rolecommand.Active, t.record.Epoch, t.reason)
	t.reportVolume()
	t.update(func(s *state) {
		s.report.Role, s.report.Reason, s.report.VIPs = control.RoleActive, t.tookOver(), t.heldAddresses()
	})
	return nil
}

// activate keeps the passive's broker and its clients, if that can go on. After a failure the passive still has them.
func (t *term) activate(passive *passiveBroker) (err error) {
	passive.suspend()
	if t.service, err = t.broker.Activate(t.life, t.writer); err != nil {
		return err
	}
	running, ports := passive.release()
	passive.clearState()
	if running == nil || running.service != t.service {
		ports.close()
		running, ports = &runningBroker{service: t.service}, nil
	}
	t.asActive.Store(running)
	t.ports = ports
	return nil
}

func (t *term) tookOver() string { return "took over because " + t.reason }

// serve returns the node to hand over to, or why it cannot go on.
func (t *term) serve() (successor string, err error) {
	renewal := time.NewTicker(t.renewalInterval())
	defer renewal.Stop()
	defer t.loopLeft()
	for {
		t.loopTurned()
		select {
		case <-renewal.C:
			if err := t.renewAddresses(); err != nil {
				return "", t.blame(err)
			}
			if t.wantsToMove() {
				return t.ending.To, nil
			}
		case request := <-t.handovers:
			successor, err := t.approve(request.to)
			request.answer <- handoverAnswer{successor: successor, epoch: t.record.Epoch, err: err}
			if err == nil {
				t.ending.Reason = "an operator asked"
				return successor, nil
			}
		case leaving := <-t.departures:
			t.hold.departure, t.ending.Reason = leaving, "an operator moved the cluster off the shared disk"
			return t.cfg.Node, nil
		case err := <-t.failures:
			if !t.answerFailure(err) {
				continue
			}
			if _, unresponsive := errors.AsType[unresponsiveError](err); unresponsive {
				return "", err
			}
			return t.ending.To, nil
		case err := <-t.ports.failed:
			t.monitorFailed(err)
		case <-t.service.Done():
			return "", cmp.Or(context.Cause(t.life), t.blame(t.service.Err()))
		case <-t.life.Done():
			return "", context.Cause(t.life)
		}
	}
}

func (t *term) renewAddresses() (err error) {
	if t.confirmed() {
		err = t.floating.renew()
	}
	held := t.heldAddresses()
	t.update(func(s *state) { s.report.VIPs = held })
	return err
}

func (t *term) heldAddresses() (held []string) {
	for _, prefix := range t.floating.held() {
		held = append(held, prefix.Addr().String())
	}
	return held
}

// standDown ends a term at once. What is uncommitted is left to the successor.
func (t *term) standDown(cause error) {
	t.Log.Warn("standing down: "+cause.Error(), "epoch", t.record.Epoch)
	t.end(cause)
	t.giveUpCustody()
	t.releaseAddresses()
	t.ports.close()
	if t.writer != nil {
		_ = t.writer.Close(t.life) // which has ended, so this does not wait
	}
	t.leaveDisk("this node is no longer active")
	t.resign(t.ending.To, "stood down: "+cause.Error(), cmp.Or(t.ending.Reason, cause.Error()))
	if t.service != nil {
		t.closeService(t.service, "this node is no longer active")
	}
}

func (t *term) releaseAddresses() {
	t.mesh.Clients.Freeze()
	if err := t.floating.release(); err != nil {
		t.Log.Error("cannot remove a floating address, which will lapse by itself", "error", err)
	}
}

// resign tells the peers that the post is vacant.
func (t *term) resign(successor, reason, why string) {
	defer t.roleCommand.Tell(rolecommand.Passive, t.record.Epoch, why)
	t.update(func(s *state) {
		r := &s.report
		r.Role, r.Reason, r.Claims, r.VIPs, r.LagBlocks = control.RolePassive, reason, 0, nil, nil
		r.Unheeded, r.Short = "", ""
		if t.isStopping() {
			r.Role = control.RoleStopping
		}
		if r.Record.Epoch == t.record.Epoch {
			r.Trust, r.Successor, r.Resigned = gossip.Doubts, successor, why
		}
	})
}

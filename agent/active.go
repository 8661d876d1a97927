package agent

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/replicate"
)

// unfitFor is how long a node that could not serve leaves the job to others.
const unfitFor = 5 * time.Second

// term is one epoch as the active. Its resources are listed in the order that they start.
type term struct {
	*agent
	victory
	// life ends when the term must, with the reason.
	life context.Context
	end  context.CancelCauseFunc

	writer    *replicate.Writer
	service   *broker.Service
	listeners []clientListener
	// setConfirmedAt is the latest time after which the in-sync set still followed this epoch.
	setConfirmedAt atomic.Pointer[time.Time]
}

// lead is the active role. It lasts until this node hands over or stands down.
func (a *agent) lead(ctx context.Context, won victory) {
	t := &term{agent: a, victory: won}
	t.life, t.end = context.WithCancelCause(ctx)
	defer t.end(nil)
	a.Log.Info("taking over: "+won.reason, "epoch", won.record.Epoch, "in_sync", won.record.InSync.String())
	a.update(func(s *state) {
		s.report.Role, s.report.Claims, s.ledEpoch = control.RolePromoting, won.record.Epoch, won.record.Epoch
	})
	defer background(t.guard)()
	defer a.serving.Store(nil)

	if err := t.start(); err != nil {
		t.standDown(err)
		return
	}
	defer background(t.askSet)()
	switch successor, err := t.serve(); {
	case err == nil:
		t.handOver(successor)
	case t.isStopping():
		successor, _ = t.chooseSuccessor("") // with none, the cluster waits for this node's return
		t.handOver(successor)
	default:
		t.standDown(err)
	}
}

func (t *term) start() (err error) {
	if t.writer, err = t.volume.Load().Lead(t.life, t.record); err != nil {
		return err
	}
	if t.service, err = t.broker.Activate(t.life, t.writer); err != nil {
		return t.blame(err)
	}
	t.serving.Store(&serving{service: t.service})
	t.passOnAlarm()
	if t.life.Err() != nil { // the guard has given up on a disk that hung
		return context.Cause(t.life)
	}
	if t.listeners, err = t.listenForClients(t.life); err != nil {
		return t.blame(err)
	}
	stale := t.mesh.Clients.Inherit(t.record.Epoch)
	for _, listener := range t.listeners {
		go func() {
			if err := t.service.Serve(t.layered(t.record.Epoch, listener)); err != nil && !errors.Is(err, net.ErrClosed) {
				t.end(err)
			}
		}()
	}
	if !t.await(t.life, func(gossip.View) bool { return len(t.vips()) == 0 || t.confirmed() }) {
		return context.Cause(t.life)
	}
	if err := t.floating.Acquire(stale); err != nil {
		return t.blame(err)
	}
	t.reportVolume()
	t.update(func(s *state) {
		s.report.Role, s.report.Reason, s.report.VIPs = control.RoleActive, t.tookOver(), t.heldAddresses()
	})
	return nil
}

func (t *term) tookOver() string { return "took over because " + t.reason }

// serve returns the node to hand over to, or why it cannot go on.
func (t *term) serve() (successor string, err error) {
	renewal := time.NewTicker(t.renewal())
	defer renewal.Stop()
	for {
		select {
		case <-renewal.C:
			if err := t.renewAddresses(); err != nil {
				return "", t.blame(err)
			}
			// If no other node can take over, a disk that recovers is the best hope.
			if s := t.current(); s.diskTrouble() != nil && t.etcdAnswers(s) {
				if successor, err := t.chooseSuccessor(""); err == nil {
					return successor, nil
				}
			}
		case request := <-t.handovers:
			successor, err := t.approve(request.to)
			request.answer <- approval{successor: successor, epoch: t.record.Epoch, err: err}
			if err == nil {
				return successor, nil
			}
		case <-t.service.Done():
			return "", t.blame(t.service.Err())
		case <-t.life.Done():
			return "", context.Cause(t.life)
		}
	}
}

func (t *term) renewAddresses() (err error) {
	if t.confirmed() {
		err = t.floating.Renew()
	}
	held := t.heldAddresses()
	t.update(func(s *state) { s.report.VIPs = held })
	return err
}

func (t *term) heldAddresses() (held []string) {
	for _, prefix := range t.floating.Held() {
		held = append(held, prefix.Addr().String())
	}
	return held
}

// blame marks this node unfit, unless the failure only follows from the term's end or from a restore.
func (t *term) blame(err error) error {
	switch {
	case t.writer.Err() != nil:
		return t.writer.Err()
	case t.life.Err() == nil && !errors.Is(err, broker.ErrRestart):
		t.update(func(s *state) { s.unfitUntil, s.unfit = time.Now().Add(unfitFor), err.Error() })
	}
	return err
}

// standDown ends a term at once. What is uncommitted is left to the successor.
func (t *term) standDown(cause error) {
	t.Log.Warn("standing down: "+cause.Error(), "epoch", t.record.Epoch)
	t.end(cause)
	t.releaseAddresses()
	closeAll(t.listeners)
	if t.writer != nil {
		_ = t.writer.Close(t.life) // which has ended, so this does not wait
	}
	t.resign("", "stood down: "+cause.Error())
	if t.service != nil {
		t.service.Close("this node is no longer active")
	}
}

func (t *term) releaseAddresses() {
	t.mesh.Clients.Freeze()
	if err := t.floating.Release(); err != nil {
		t.Log.Error("cannot remove a floating address, which will lapse by itself", "error", err)
	}
}

// resign tells the peers that the post is vacant.
func (t *term) resign(successor, reason string) {
	t.update(func(s *state) {
		r := &s.report
		r.Role, r.Reason, r.Claims, r.VIPs, r.LagBlocks = control.RolePassive, reason, 0, nil, nil
		if t.isStopping() {
			r.Role = control.RoleStopping
		}
		if r.Record.Epoch == t.record.Epoch {
			r.Trust, r.Successor = gossip.Doubts, successor
		}
	})
}

package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/internal/etcd"
)

// tenure is a term's right to run the managed resources. It begins before the
// volume is led, so it also covers whatever must start ahead of the broker.
//
// The resources start only once etcd has listed this node alone in this epoch.
// They run, and the watchdog is fed, only while the lease is fresh.
type tenure struct {
	*term
	// sole gets the outcome of arming the watchdog, once the list is this node alone.
	sole chan error
	// wake cuts short the wait for the next renewal.
	wake chan struct{}
	// lapse ends the term when the lease may have run out.
	lapse *time.Timer

	// These belong to the goroutine that renews.
	others           map[etcd.Holder]*otherHolder
	wasSole, watched bool

	stopMonitors, stopRenewing func()
	// unstopped says which resource has failed to stop.
	unstopped error

	mu sync.Mutex
	// sentAt is when the last renewal that succeeded was sent.
	sentAt time.Time
}

// takeCustody is the first step of a term. It returns once no other node can be running the resources.
func (t *term) takeCustody() error {
	if !t.needsCustody(t.record) {
		t.stopGuarding = background(t.feedWithoutResources, t.fenceDeposed)
		return nil
	}
	t.managed.using.Lock()
	t.update(func(s *state) { s.holding = true })
	n := &tenure{term: t, sole: make(chan error, 1), wake: make(chan struct{}, 1), stopMonitors: func() {}, stopRenewing: func() {}}
	t.tenure, n.lapse = n, time.AfterFunc(t.cfg.Timeouts.Lease, n.lapsed)
	if unclean := t.current().uncleanBecause(); unclean != "" { // only a forced node gets here
		return errors.New(unclean)
	}
	n.stopRenewing = background(n.keepRenewing, n.keepFeeding)
	t.awaitsCustody.Store(true)
	defer t.awaitsCustody.Store(false)
	select {
	case err := <-n.sole:
		if err != nil {
			return t.blame(err)
		}
		return nil
	case <-t.life.Done():
		return context.Cause(t.life)
	}
}

// startResources comes after the broker, and before the floating addresses.
func (t *term) startResources() error {
	n := t.tenure
	if n == nil {
		return nil
	}
	if err := t.managed.resources.Start(t.life, n.mayRun); err != nil {
		if t.life.Err() != nil || !t.lastResort() {
			return t.blame(err)
		}
		t.monitorFailed(err) // a broker without it is better than none
	}
	n.stopMonitors = background(func(ctx context.Context) {
		t.managed.resources.Monitor(ctx, func() bool { return t.view().InMaintenance() }, t.monitorFailed)
	})
	return nil
}

// giveUpCustody undoes both, as far as they got. The broker still serves the resources while they stop.
// A shared disk is needed for longer, so leaveDisk ends its tenure.
func (t *term) giveUpCustody() {
	n := t.tenure
	if n == nil {
		t.stopGuarding()
		return
	}
	if len(t.cfg.Resources) > 0 {
		t.releaseAddresses()
		t.update(func(s *state) { s.report.VIPs = nil })
	}
	n.stopMonitors()
	if n.unstopped = t.managed.resources.Stop(); t.hold == nil {
		n.release(nil)
	}
}

// release takes the node off the list, unless something has failed to stop.
func (n *tenure) release(unreleased error) {
	t := n.term
	defer t.managed.using.Unlock()
	n.stopRenewing()
	n.lapse.Stop()
	if !t.current().unswept {
		t.noteStop(cmp.Or(n.unstopped, unreleased))
	}
	t.update(func(s *state) { s.holding, s.report.Custody.Unfenced, s.report.Custody.Blocked = false, nil, nil })
	if t.current().uncleanBecause() != "" {
		return
	}
	// keepHolderEntry would do this too, but the successor would have to wait for it.
	ctx, cancel := context.WithTimeout(context.Background(), t.cfg.Timeouts.Silence)
	defer cancel()
	if snapshot, err := t.etcd.Read(ctx); err == nil && snapshot.Holder(t.cfg.Node).Epoch == t.record.Epoch {
		_, _ = t.etcd.Unlist(ctx, snapshot.Holder(t.cfg.Node))
	}
}

func (n *tenure) fresh() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return time.Since(n.sentAt) < n.cfg.Timeouts.Lease
}

func (n *tenure) mayRun() error {
	if !n.fresh() { // the timer may be late, after a pause
		n.lapsed()
	}
	return context.Cause(n.life)
}

func (n *tenure) lapsed() {
	n.lose(fmt.Errorf("etcd has not renewed the lease for %s, and managed resources need it", n.cfg.Timeouts.Lease))
}

// lose stops the serving at once, however long the resources then take to stop.
func (n *tenure) lose(cause error) {
	n.end(cause)
	if s := n.asActive.Load(); s != nil {
		go s.service.Close("this node is no longer active")
	}
}

func (n *tenure) keepRenewing(ctx context.Context) {
	for ctx.Err() == nil {
		if snapshot, renewed := n.renew(ctx); renewed && n.life.Err() == nil {
			n.actOnHolders(ctx, snapshot)
		}
		select {
		case <-time.After(untilTick(n.cfg.Timeouts.Lease / 4)):
		case <-n.wake:
		case <-ctx.Done():
		}
	}
}

// renew counts from a read that still finds this epoch. That was sent before any
// successor's swap, which a keep-alive alone would not show.
func (n *tenure) renew(ctx context.Context) (snapshot etcd.Snapshot, renewed bool) {
	sentAt, lease := time.Now(), n.cfg.Timeouts.Lease
	snapshot, err := n.etcd.Read(ctx)
	switch {
	case err != nil || n.current().report.Doubt != "":
		return snapshot, false
	case snapshot.Record.Epoch != n.record.Epoch:
		n.lose(fmt.Errorf("etcd has the record of epoch %d", snapshot.Record.Epoch))
		return snapshot, false
	case snapshot.Holder(n.cfg.Node).Epoch != n.record.Epoch:
		n.lose(errors.New("this node was declared off, and may no longer run the managed resources"))
		return snapshot, false
	case n.etcd.Renew(ctx, snapshot, lease) != nil:
		return snapshot, false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.sentAt.IsZero() && time.Since(n.sentAt) >= lease { // a lapse is final, even if a pause kept it from the timer
		n.lapsed()
	}
	n.sentAt = sentAt
	n.lapse.Reset(lease - time.Since(sentAt))
	return snapshot, true
}

// actOnHolders acts on the list after each renewal.
func (n *tenure) actOnHolders(ctx context.Context, snapshot etcd.Snapshot) {
	view := n.view()
	alone := n.clearOtherHolders(ctx, view, snapshot.Holders)
	if n.wasSole {
		n.alignWatchdog(ctx, view, snapshot.Holder(n.cfg.Node))
	} else if n.wasSole = alone; alone {
		n.sole <- n.armWatchdog()
	}
}

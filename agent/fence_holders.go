package agent

import (
	"context"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/custody"
	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file is the fencing that nobody asks for. Only the holder of the newest epoch does it.

const (
	firstFenceRetry   = time.Second
	longestFenceRetry = 30 * time.Second
)

// otherHolder is one revision of another node's entry. What is learnt about it says nothing of a later one.
type otherHolder struct {
	seenAt time.Time
	// outcome and cancel are nil unless a fence is under way.
	outcome chan error
	cancel  context.CancelFunc

	confirmedOff bool
	failure      error
	failedAt     time.Time
	retryIn      time.Duration
}

// clearOtherHolders takes one step against each other node on the list, and reports whether there is none.
func (n *tenure) clearOtherHolders(ctx context.Context, view gossip.View, holders []etcd.Holder) (alone bool) {
	before := n.others
	n.others = map[etcd.Holder]*otherHolder{}
	var unfenced, blocked []string
	var reason string
	for _, holder := range holders {
		if holder.Node == n.cfg.Node {
			continue
		}
		s := n.recall(before, holder)
		verdict := custody.Judge(custody.Case{
			View: view, Holder: holder, SeenFor: time.Since(s.seenAt), Patience: n.cfg.HandoverTime(), Grace: n.cfg.Timeouts.Lease,
			HasDevice: n.cfg.Fence.HasDeviceFor(holder.Node),
			Fencing:   s.outcome != nil, ConfirmedOff: s.confirmedOff, Failure: s.failure,
		})
		n.act(ctx, holder, s, verdict)
		if unfenced, reason = append(unfenced, holder.Node), verdict.Reason; verdict.Blocked != "" {
			blocked = append(blocked, verdict.Blocked)
		}
	}
	for _, gone := range before {
		gone.cancelFence()
	}
	n.update(func(s *state) {
		s.report.Custody.Unfenced, s.report.Custody.Blocked = unfenced, blocked
		if reason != "" && s.report.Role == control.RolePromoting {
			s.report.Reason = reason
		}
	})
	return unfenced == nil
}

// recall moves a holder from the last turn's to this one's, with the outcome of its fence.
func (n *tenure) recall(before map[etcd.Holder]*otherHolder, holder etcd.Holder) *otherHolder {
	s, known := before[holder]
	if !known {
		s = &otherHolder{seenAt: time.Now()}
	}
	delete(before, holder)
	n.others[holder] = s
	select {
	case s.failure = <-s.outcome:
		s.cancelFence()
		s.confirmedOff, s.failedAt = s.failure == nil, time.Now()
		s.retryIn = min(max(2*s.retryIn, firstFenceRetry), longestFenceRetry)
	default:
	}
	return s
}

func (n *tenure) act(ctx context.Context, holder etcd.Holder, s *otherHolder, verdict custody.Verdict) {
	switch {
	case verdict.Act == custody.Unlist:
		if _, err := n.etcd.Unlist(ctx, holder); err == nil {
			n.Log.Info("no longer waiting for " + holder.Node + ": " + verdict.Reason)
			n.renewNow()
		}
	case verdict.Act != custody.Fence:
		s.cancelFence()
	case s.outcome == nil && time.Since(s.failedAt) >= s.retryIn && n.mayRun() == nil:
		if s.failure == nil {
			n.Log.Warn(verdict.Reason)
		}
		outcome := make(chan error, 1)
		life, cancel := context.WithCancel(n.life)
		s.outcome, s.cancel = outcome, cancel
		go n.fenceNode(life, holder.Node, func(err error) {
			outcome <- err
			n.renewNow()
		})
	}
}

func (s *otherHolder) cancelFence() {
	if s.cancel != nil {
		s.cancel()
	}
	s.outcome, s.cancel = nil, nil
}

func (n *tenure) renewNow() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// fenceDeposed is for a cluster with no managed resources, whose takeover waits for no fence.
// If the last active then stays silent for a lease, it is fenced once, which may bring it back.
// One that was not leading when it was last heard may have been shut down on purpose, or be booting.
func (t *term) fenceDeposed(ctx context.Context) {
	deposed := t.deposed
	if !t.cfg.Fence.HasDeviceFor(deposed) {
		return
	}
	spared := func(view gossip.View) bool {
		_, othersFence := view.Find(func(r gossip.Report) bool { return slices.Contains(r.Custody.Fencing, deposed) })
		peer := view.Peer(deposed)
		return peer.Contact != gossip.Silent || peer.Report.Claims == 0 || view.InMaintenance() || othersFence
	}
	grace, cancel := context.WithTimeout(ctx, t.cfg.Timeouts.Lease)
	defer cancel()
	if t.await(grace, spared) {
		return
	}
	snapshot, err := t.etcd.Read(ctx)
	if err != nil || snapshot.Record.Epoch != t.record.Epoch || !t.view().HasQuorum() && !t.cfg.Etcd.External() {
		return
	}
	t.Log.Warn("fencing " + deposed + ", since it was active and is still not heard")
	go t.fenceNode(t.life, deposed, func(error) {})
}

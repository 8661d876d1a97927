package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/warrenmq/warren/agent/control"
)

// guard ends the term of a node that is cut off, or whose disk keeps it from
// starting. It also keeps the node's reason current, and blocks publishers while
// copies are lacking.
//
// For a whole lease, a node that is cut off only stops renewing its addresses. It
// cannot confirm anything, and taking them away before the successor has announced
// them would send its clients' next SYN into a void, which costs them a second.
func (t *term) guard(ctx context.Context) {
	began, hadCopies := time.Now(), time.Now()
	every(ctx, t.cfg.Timeouts.Heartbeat, func() {
		if lease := t.cfg.Timeouts.Lease; time.Since(t.confirmedAt()) > lease && time.Since(began) > lease && t.mesh.Awake() {
			t.end(fmt.Errorf("neither a majority nor etcd has confirmed epoch %d for %s", t.record.Epoch, lease))
		}
		if s := t.current(); s.report.Role == control.RolePromoting && s.diskTrouble() != nil {
			t.end(s.diskTrouble())
			t.resign("", "stood down: "+s.diskTrouble().Error(), s.diskTrouble().Error()) // here, since start may hang with the disk
		}
		status, short := t.volumeStatus(), ""
		if t.current().report.Role == control.RolePromoting && (status.Waiting != "" || t.awaitsCustody.Load()) {
			t.loopLeft() // the takeover is not stuck: it waits for other nodes, or for an operator
		}
		if !status.Short {
			hadCopies = time.Now()
		} else if time.Since(hadCopies) > 2*t.cfg.Timeouts.Silence { // longer than it takes to swap a member for another
			short = fmt.Sprintf("low on copies: min_copies is %d, and fewer nodes are in sync", status.Record.MinCopies)
		}
		t.update(func(s *state) {
			switch s.report.Short = short; {
			case s.report.Claims != t.record.Epoch:
				s.report.Short = ""
			case status.Waiting != "":
				s.report.Reason = status.Waiting
			case s.report.Role == control.RoleActive:
				s.report.Reason = t.tookOver()
			}
		})
	})
}

// confirmedAt is the latest time after which a majority, etcd or the in-sync set still knew of no later epoch.
func (t *term) confirmedAt() time.Time {
	at := t.mesh.ConfirmedAt(t.record.Epoch)
	if set := t.setConfirmedAt.Load(); set != nil && set.After(at) {
		at = *set
	}
	if s := t.current(); s.snapshot.Record.Epoch == t.record.Epoch && s.askedAt.After(at) {
		return s.askedAt
	}
	return at
}

func (t *term) confirmed() bool {
	return t.writer.Err() == nil && time.Since(t.confirmedAt()) < t.cfg.Timeouts.Silence
}

// confirmBySet lets an active carry on with neither a majority nor the external etcd, as
// half of a pair must. Only a member of the in-sync set could take over from it.
func (t *term) confirmBySet(ctx context.Context) {
	if !t.cfg.Etcd.External() || t.hold != nil {
		return
	}
	every(ctx, t.renewalInterval()/2, func() {
		if time.Since(t.mesh.ConfirmedAt(t.record.Epoch)) < t.renewalInterval() {
			return
		}
		askedAt, wanted := time.Now(), t.writer.Barrier()
		var err error
		for reached := t.writer.Reached(); err == nil && !reached.Covers(wanted); {
			reached, err = t.writer.Wait(ctx, reached)
		}
		if err == nil && t.writer.Err() == nil {
			t.setConfirmedAt.Store(&askedAt)
		}
	})
}

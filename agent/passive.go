package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// victory is a record that this process has swapped in.
type victory struct {
	record replicate.Record
	// reason is why the post was vacant.
	reason string
}

// follow is the passive role. It lasts until this node has won an epoch, or ctx ends.
func (a *agent) follow(ctx context.Context) (victory, bool) {
	defer background(a.orFail(a.broker.Follow))()
	a.reportVolume()

	var (
		won         victory
		vacantEpoch uint64
		vacantSince time.Time
	)
	ok := a.await(ctx, func(view gossip.View) bool {
		record := view.Self.Record
		if vacantSince.IsZero() || vacantEpoch != record.Epoch {
			vacantEpoch, vacantSince = record.Epoch, time.Now()
		}
		s := a.current()
		decision := election.Decide(election.Observation{
			View:      view,
			Unleased:  a.etcdAnswers(s) && s.snapshot.Lease == 0 && s.snapshot.Record.Epoch == record.Epoch,
			VacantFor: time.Since(vacantSince),
			Turn:      2 * a.cfg.Timeouts.Silence,
		})
		if !decision.Vacant {
			vacantSince = time.Time{}
		}
		if decision.TakeOver {
			next := record.TakenOver(view.Self.Member, decision.KeepOldPrimary)
			stored, ok := a.campaign(ctx, record, next, decision.Reason)
			won = victory{record: stored, reason: decision.Reason}
			return ok
		}
		a.update(func(s *state) {
			if s.report.Record.Epoch == record.Epoch {
				s.report.Role, s.report.Claims = control.RolePassive, 0
				s.report.Trust, s.report.Reason = decision.Trust, decision.Reason
			}
		})
		return false
	})
	return won, ok
}

// campaign tries the swap once, and returns the record that etcd then holds. If
// the swap times out and lands later, a later decision finds an epoch that
// nobody leads, and takes another.
func (a *agent) campaign(ctx context.Context, old, next replicate.Record, reason string) (stored replicate.Record, won bool) {
	a.update(func(s *state) {
		if s.report.Claims != next.Epoch {
			s.report.Reason = "taking over: " + reason
		}
		s.report.Role, s.report.Claims, s.report.Trust = control.RolePromoting, next.Epoch, gossip.Doubts
	})
	askedAt := time.Now()
	snapshot, err := a.etcd.TakeOver(ctx, old, next, a.cfg.Timeouts.Lease)
	if err == nil && snapshot.Record.Serial < old.Serial {
		err = fmt.Errorf("etcd has gone back in time, from record %d to record %d", old.Serial, snapshot.Record.Serial)
		time.Sleep(a.renewal())
	}
	if err != nil {
		a.update(func(s *state) { s.report.Reason = fmt.Sprintf("trying to take over, since %s, but %v", reason, err) })
		return stored, false
	}
	a.sawEtcd(snapshot, askedAt)
	return snapshot.Record, snapshot.Ours && snapshot.Record.Epoch == next.Epoch
}

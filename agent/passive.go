package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/rolecommand"
	"github.com/warrenmq/warren/replicate"
)

// wonEpoch has a record that this process has swapped in.
type wonEpoch struct {
	record replicate.Record
	// reason is why the post was vacant.
	reason string
	// deposed is the node that had it, if that is known.
	deposed string
}

// follow is the passive role. It lasts until this node has won an epoch, or ctx ends.
// It calls fail if the volume cannot be replayed.
func (a *agent) follow(ctx context.Context, passive *passiveBroker, fail func(error)) (won wonEpoch, ok bool) {
	// Activate waits for the replay to end, and unlike this, can give up on a disk that hangs.
	// It outlasts ctx, since a node that is stopping learns from it that its masters have gone.
	replaying, stopReplay := context.WithCancel(context.WithoutCancel(ctx))
	defer stopReplay()
	go func(replay func(context.Context) error) {
		if err := replay(replaying); err != nil {
			fail(err)
		}
	}(a.broker.Follow)
	passive.resume()
	if won, ok = a.awaitWin(ctx); !ok {
		passive.finish()
	}
	return won, ok
}

// awaitWin takes part in the election until this node has won an epoch, or ctx ends.
func (a *agent) awaitWin(ctx context.Context) (won wonEpoch, ok bool) {
	a.reportVolume()
	if own := a.current().report; !a.isStopping() {
		a.roleCommand.Tell(rolecommand.Passive, own.Record.Epoch, "the node has started")
	}
	e := elector{agent: a}
	ok = a.roleLoop(ctx, func(view gossip.View) bool {
		record := view.Self.Record
		a.outage.Observe(time.Now(), view, a.cfg.Timeouts.Silence)
		if e.hasWon(record) && election.Doubt(view) == "" {
			if won.record = record; record.ForcedAt == record.Epoch {
				won.reason = "an operator forced it"
			}
			return true
		}
		decision := e.decide(view)
		if decision.TakeOver {
			won.reason, won.deposed = decision.Reason, record.Primary.Node
			e.campaign(ctx, record, decision)
			return false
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

// elector adds to each view what only the passing of time can tell.
type elector struct {
	*agent
	vacantEpoch  uint64
	vacantSince  time.Time
	lackedQuorum time.Time
	knewOrders   time.Time
}

// hasWon reports whether the record is of an epoch that this process swapped in
// and has not led. A swap that timed out may have landed all the same.
func (e *elector) hasWon(record replicate.Record) bool {
	s := e.current()
	return s.snapshot.Ours && s.snapshot.Record.Serial == record.Serial && record.Epoch > s.ledEpoch
}

func (e *elector) decide(view gossip.View) election.Decision {
	epoch, s := view.Self.Record.Epoch, e.current()
	if e.vacantSince.IsZero() || e.vacantEpoch != epoch {
		e.vacantEpoch, e.vacantSince = epoch, time.Now()
	}
	if !view.HasQuorum() {
		e.lackedQuorum = time.Now()
	}
	if view.KnowsOrders() {
		e.knewOrders = time.Now()
	}
	decision := election.Decide(election.Observation{
		View:        view,
		Unleased:    e.etcdAnswers(s) && s.snapshot.Lease == 0 && s.snapshot.Record.Epoch == epoch,
		ByLeaseOnly: e.needsCustody(view.Self.Record),
		EtcdAnswers: e.etcdAnswers(s),
		Rejoining:   view.HasQuorum() && time.Since(e.lackedQuorum) < e.cfg.Timeouts.Silence,
		OutOfTouch:  time.Since(e.knewOrders) > 4*e.cfg.Timeouts.Lease, // which outlasts a dead active's lease
		Unfit:       s.unfitBecause(),
		VacantFor:   time.Since(e.vacantSince),
		Turn:        2 * e.cfg.Timeouts.Silence,
	})
	if !decision.Vacant {
		e.vacantSince = time.Time{}
	}
	return decision
}

// campaign tries the swap once, for as long as the post stays vacant.
func (e *elector) campaign(ctx context.Context, old replicate.Record, decision election.Decision) {
	e.loopLeft()
	// A disk that may have gone back in time must hear the old primary's log first.
	keepOldPrimary := decision.KeepOldPrimary || !e.volumeStatus().Vouched
	next := old.TakenOver(e.current().report.Member, keepOldPrimary)
	e.update(func(s *state) {
		if s.report.Claims != next.Epoch {
			s.report.Reason = "taking over: " + decision.Reason
		}
		s.report.Role, s.report.Claims, s.report.Trust = control.RolePromoting, next.Epoch, gossip.Doubts
	})

	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	defer background(func(watching context.Context) {
		e.await(watching, func(view gossip.View) bool { return !e.decide(view).Vacant })
		giveUp()
	})()

	askedAt := time.Now()
	snapshot, err := e.etcd.TakeOver(ctx, old, next, e.cfg.Timeouts.Lease, e.holdersAfter(old)...)
	if err == nil && snapshot.Record.Serial < old.Serial {
		err = fmt.Errorf("etcd has gone back in time, from record %d to record %d", old.Serial, snapshot.Record.Serial)
		time.Sleep(e.renewalInterval())
	}
	if err == nil {
		e.sawEtcd(snapshot, askedAt)
	} else if ctx.Err() == nil {
		e.update(func(s *state) {
			s.report.Reason = fmt.Sprintf("trying to take over, since %s, but %v", decision.Reason, err)
		})
	}
}

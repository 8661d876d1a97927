package agent

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/broker"
)

// This file is how a term answers failures, and decides to end unasked.

const (
	// networkPatience lets every node try its links and ping targets twice more.
	networkPatience = 3 * housekeepingInterval
	// provenAfter is how long a term must last for the broker's end not to count as a failure to start.
	provenAfter = 5 * time.Second
	// retryAfter is the least time between restarts on a node that has no better one to go to.
	retryAfter = time.Minute
	// stopPatience is how long a broker may take to close while its disk works.
	stopPatience = 30 * time.Second
)

// recovery is the part of a term that only its own goroutine uses, but for the channel.
type recovery struct {
	failures chan error
	// servingSince is zero until the term has started.
	servingSince time.Time
	// wish is the last that Relocate returned.
	wish        election.Move
	wishedSince time.Time
	unheededAt  time.Time
	// ending is why the term ends and who should follow it, if that is known.
	ending election.Move
}

// monitorFailed may be called from any goroutine, at each check that fails. It does not block.
func (t *term) monitorFailed(err error) {
	select {
	case t.failures <- err:
	default: // the term has yet to answer the last
	}
}

// answerFailure counts a monitor's failure, and reports whether the term must end.
// One that nothing can be done about is only shown, or it would use up the restarts.
func (t *term) answerFailure(err error) (ends bool) {
	var hindrance string
	if t.view().InMaintenance() {
		hindrance = "maintenance is on"
	} else if !t.couldBeFollowed() {
		hindrance = "etcd could record no takeover"
	}
	if hindrance != "" {
		t.unheededAt = time.Now()
		t.showUnheeded(fmt.Sprintf("a monitor fails on %s, and %s, so nothing is done: %v", t.cfg.Node, hindrance, err))
		return false
	}
	t.showUnheeded("")
	t.countFailure(err.Error())
	t.ending = election.Recover(t.view(), err.Error(), time.Since(t.servingSince) >= retryAfter)
	return t.ending.To != ""
}

func (t *term) showUnheeded(warning string) {
	t.update(func(s *state) { s.report.Unheeded = warning })
}

// couldBeFollowed reports whether etcd would record another term. It asks only an
// etcd that answered when it was last asked, since the addresses' renewal waits meanwhile.
func (t *term) couldBeFollowed() bool {
	if election.Doubt(t.view()) != "" || time.Since(t.current().askedAt) > calmInterval+t.cfg.Timeouts.Silence {
		return false
	}
	ctx, cancel := context.WithTimeout(t.life, t.cfg.Timeouts.Silence)
	defer cancel()
	return t.etcd.CheckSwap(ctx) == nil
}

func (t *term) countFailure(reason string) {
	var failures *control.Failures
	t.update(func(s *state) {
		t.failCount.Add(time.Now(), reason)
		failures = t.failCount.Failures()
		s.report.Failures = failures
	})
	t.Log.Warn(reason, "fail_count", failures.Count)
}

// blame counts a failure that has ended the term, unless it only follows from the
// term's end or from a restore. A node that could not start leaves the job to others.
func (t *term) blame(err error) error {
	switch {
	case t.writer != nil && t.writer.Err() != nil:
		return t.writer.Err()
	case t.life.Err() != nil || errors.Is(err, broker.ErrRestart):
	case t.servingSince.IsZero() || time.Since(t.servingSince) < provenAfter:
		t.leaveToOthers(err)
	default:
		t.countFailure(err.Error())
		t.ending = election.Recover(t.view(), err.Error(), true)
	}
	return err
}

func (t *term) leaveToOthers(err error) {
	t.update(func(s *state) {
		rest := t.failCount.AddFatal(time.Now(), err.Error())
		s.unfitUntil, s.unfit, s.report.Failures = time.Now().Add(rest), err.Error(), t.failCount.Failures()
	})
}

// lastResort reports whether this node has failed too often, and no better one is left.
func (t *term) lastResort() bool { return election.LastResort(t.view()) }

// wantsToMove reports whether a reason to hand over has lasted for long enough.
func (t *term) wantsToMove() bool {
	settings, s := t.cfg.Service, t.current()
	if s.report.Unheeded != "" && time.Since(t.unheededAt) > settings.MonitorInterval+2*t.cfg.MonitorTimeout()+housekeepingInterval { // the monitor has passed since
		t.showUnheeded("")
	}
	wish := election.Relocate(t.view(), election.Patience{Network: networkPatience, Failback: settings.FailbackAfter})
	if wish != t.wish {
		t.wish, t.wishedSince = wish, time.Now()
	}
	if wish.To == "" || time.Since(t.wishedSince) < wish.After {
		return false
	}
	// Commits wait for a disk that hangs, which is all the more reason to leave.
	if _, err := t.chooseSuccessor(wish.To); err != nil || s.diskTrouble() == nil && t.volumeStatus().Waiting != "" {
		return false
	}
	if !t.couldBeFollowed() {
		return false
	}
	if t.ending = wish; wish.Failure {
		t.countFailure(wish.Reason)
	}
	return true
}

// closeService ends the process if the broker hangs, since nothing less would free
// the node. The trace shows where it hung.
func (a *agent) closeService(service *broker.Service, reason string) {
	closed := make(chan struct{})
	defer close(closed)
	go func() {
		for waited := time.Duration(0); waited < stopPatience; waited += time.Second { // a pause of the process does not count
			select {
			case <-closed:
				return
			case <-time.After(time.Second):
			}
			if a.current().diskTrouble() != nil {
				waited = 0
			}
		}
		debug.SetTraceback("all")
		panic(fmt.Sprintf("the broker has not stopped within %s", stopPatience))
	}()
	service.Close(reason)
}

package engine

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// maxReasonBytes is what connection.blocked can carry.
const maxReasonBytes = 255

// Alarm is a reason to take no publishes.
type Alarm struct {
	Reason string
	lifted chan struct{}
}

// Lifted is closed once no alarm is left.
func (a *Alarm) Lifted() <-chan struct{} { return a.lifted }

// alarm is changed under the lock, and is nil while all is well.
type alarm = atomic.Pointer[Alarm]

// SetAlarm raises the alarm or gives it a new reason. The empty reason lifts it.
func (e *Engine) SetAlarm(reason string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	raised := &Alarm{Reason: strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "")}
	switch old := e.alarm.Load(); {
	case reason == "" && old != nil:
		e.alarm.Store(nil)
		close(old.lifted)
	case reason == "":
	case old != nil:
		raised.lifted = old.lifted
		e.alarm.Store(raised)
	default:
		raised.lifted = make(chan struct{})
		e.alarm.Store(raised)
	}
	// While nothing commits, a publisher may never get as far as its next message.
	for s := range e.sessions {
		s.tellOfAlarm(s.status.throttled.Load() || slices.ContainsFunc(s.Outbox.waiting, func(w waiter) bool { return w.Kind == Confirm }))
	}
}

// tellOfAlarm does not wait behind what is owed, which may wait for the end of the alarm.
func (s *Session) tellOfAlarm(heldUp bool) {
	var notice wire.Method
	switch alarm := s.engine.Alarm(); {
	case !s.client.BlockedNotices || s.engine.phase != serving:
		return
	case alarm != nil && heldUp && !s.status.told:
		notice = &wire.ConnectionBlocked{Reason: alarm.Reason}
	case alarm == nil && s.status.told:
		notice = &wire.ConnectionUnblocked{}
	default:
		return
	}
	s.status.told = !s.status.told
	out := Output{Method: notice}
	s.Outbox.charge(&out, +1)
	s.Outbox.makeReady(nil, &out)
}

// Alarm returns the alarm that publishers must wait out, if any. It takes no lock.
func (e *Engine) Alarm() *Alarm { return e.alarm.Load() }

// SetBlocked must be called before and after the reading goroutine waits out an alarm.
func (s *Session) SetBlocked(blocked bool) {
	e := s.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	s.status.blocked = blocked
	s.tellOfAlarm(blocked)
	e.flush()
}

func (s *Session) state() string {
	switch {
	case s.engine.Alarm() == nil:
		return "running"
	case s.status.blocked:
		return "blocked"
	default:
		return "blocking"
	}
}

package engine

import (
	"time"

	"github.com/warrenmq/warren/broker/internal/settings"
)

// reminder runs work under the lock at a later time. It is a timer only while
// it is set, so that nothing wakes for an idle queue or channel.
type reminder struct {
	work  func()
	timer *time.Timer
	at    time.Duration // of uptime
}

// tick reads the clock.
func (e *Engine) tick() {
	e.now = time.Now()
	e.uptime = e.now.Sub(e.started)
}

// remind sees that r's work runs no later than the given time after e.now.
func (e *Engine) remind(r *reminder, after time.Duration) {
	if after == settings.Forever || r.timer != nil && r.at <= e.uptime+after {
		return
	}
	e.cancelReminder(r)
	var timer *time.Timer
	timer = time.AfterFunc(after, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if r.timer != timer || e.phase != serving {
			return
		}
		e.cancelReminder(r)
		e.tick()
		r.work()
		e.flush()
	})
	r.timer, r.at = timer, e.uptime+after
	e.reminders[r] = struct{}{}
}

func (e *Engine) cancelReminder(r *reminder) {
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
		delete(e.reminders, r)
	}
}

package replicate

import (
	"time"

	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// clock is guarded by the volume's mu.
type clock struct {
	ticking bool
	// restedAt is how far the machine has been told of a rest.
	restedAt time.Time
	// alarm ends a rest when the scrub is due.
	alarm *time.Timer
}

// tick is the machine's clock, until that rests. It counts only the ticks that it
// was awake for, and has finer ones while blocks commit.
func (v *Volume) tick() {
	// Counted from there, they share their wake-ups with the process's other timers.
	wholeSecond := time.Now()
	wholeSecond = wholeSecond.Add(-time.Duration(wholeSecond.Nanosecond()))
	timer := time.NewTimer(0)
	defer timer.Stop()
	last, committed := time.Since(wholeSecond), v.committed.Load()
	for resting := false; !resting; {
		interval := v.timing.Heartbeat
		if now := v.committed.Load(); now != committed {
			interval, committed = interval/2, now
		}
		now := time.Since(wholeSecond)
		next := now.Truncate(interval) + interval
		timer.Reset(next - now)
		select {
		case <-timer.C:
			v.step(func(m *protocol.Machine) {
				if !m.Resting() {
					m.Tick(min(next-last, interval))
				}
				if resting = m.Resting(); resting {
					v.clock.ticking, v.clock.restedAt = false, time.Now()
				}
			})
			last = next
		case <-v.life.Done():
			return
		}
	}
}

// The methods below are called with mu held, before and after each event.

func (v *Volume) accountForRest() {
	if c := &v.clock; !c.ticking {
		now := time.Now()
		v.machine.Rested(now.Sub(c.restedAt))
		c.restedAt = now
	}
}

func (v *Volume) scheduleTicks() {
	c := &v.clock
	switch wait, limited := v.machine.UntilScrub(); {
	case c.ticking || v.life.Err() != nil:
	case !v.machine.Resting():
		c.ticking = true
		v.workers.Go(v.tick)
	case !limited:
	case c.alarm == nil:
		c.alarm = time.AfterFunc(wait, func() { v.step(func(*protocol.Machine) {}) })
	default:
		c.alarm.Reset(wait)
	}
}

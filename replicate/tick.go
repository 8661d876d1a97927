package replicate

import (
	"time"

	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// tick is the machine's clock. It counts only the ticks that it was awake for,
// and has finer ones while blocks commit.
func (v *Volume) tick() {
	// Counted from there, they share their wake-ups with the process's other timers.
	wholeSecond := time.Now()
	wholeSecond = wholeSecond.Add(-time.Duration(wholeSecond.Nanosecond()))
	timer := time.NewTimer(0)
	defer timer.Stop()
	last, committed := time.Since(wholeSecond), v.committed.Load()
	for {
		interval := v.timing.Heartbeat
		if now := v.committed.Load(); now != committed {
			interval, committed = interval/2, now
		}
		now := time.Since(wholeSecond)
		next := now.Truncate(interval) + interval
		timer.Reset(next - now)
		select {
		case <-timer.C:
			v.step(func(m *protocol.Machine) { m.Tick(min(next-last, interval)) })
			last = next
		case <-v.life.Done():
			return
		}
	}
}

package agent

import (
	"context"
	"time"
)

// Waking up is most of what an idle node costs. So everything that recurs is
// counted from a whole second, as the volume's ticks are, and shares its wake-ups.
var wholeSecond = func(now time.Time) time.Time { return now.Add(-time.Duration(now.Nanosecond())) }(time.Now())

func untilTick(interval time.Duration) time.Duration {
	return interval - time.Since(wholeSecond)%interval
}

// every calls task now and then at intervals, until ctx ends. The first interval may be short.
func every(ctx context.Context, interval time.Duration, task func()) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		task()
		timer.Reset(untilTick(interval))
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
}

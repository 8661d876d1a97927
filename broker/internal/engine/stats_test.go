package engine

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func TestARateFollowsTheTrafficAndNoTimerOutlastsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEngine(master, Limits{}, slog.New(slog.DiscardHandler))
		defer e.Stop(errNotServing)
		var counted tally
		rateAfter := func(seconds int, perSecond uint64) float64 {
			for range seconds {
				if e.mu.Lock(); perSecond > 0 {
					e.addCount(&counted, onPublish, perSecond)
				}
				e.mu.Unlock()
				time.Sleep(time.Second)
				synctest.Wait()
			}
			e.mu.Lock()
			defer e.mu.Unlock()
			e.tick()
			return e.messageStats(&counted).PublishDetails.Rate
		}
		for _, perSecond := range []uint64{100, 7, 0, 30, 0} {
			if rate := rateAfter(12, perSecond); rate != float64(perSecond) {
				t.Errorf("at %d a second, the rate is %v", perSecond, rate)
			}
		}
		if len(e.sampled)+len(e.reminders) > 0 {
			t.Errorf("an idle engine samples %d tallies, with %d timers", len(e.sampled), len(e.reminders))
		}
	})
}

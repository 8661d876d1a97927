package replicate

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachBlockIsTimedFromWhenItIsFirstWaitedFor(t *testing.T) {
	var times []time.Duration
	timed := func(cfg *Config) { cfg.OnCommit = func(took time.Duration) { times = append(times, took) } }
	inConfiguredCluster(t, timed, func(t *testing.T, c *cluster, w *Writer) {
		release := c.b.holdSyncs(t)
		w.Append([]byte("first block"))
		time.Sleep(20 * time.Millisecond)
		w.Append([]byte("second block"))
		time.Sleep(30 * time.Millisecond)
		mark := w.Append([]byte("second block too"))
		release()
		c.reach(w, mark)
		c.reach(w, w.AppendLazily([]byte("third block")))
		synctest.Wait()
		if want := []time.Duration{50 * time.Millisecond, 30 * time.Millisecond, 0}; !slices.Equal(times, want) {
			t.Errorf("got %v, want %v", times, want)
		}
	})
}

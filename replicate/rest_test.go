package replicate

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func mayRest(cfg *Config) { cfg.MayRest, cfg.Shared = true, NewShared(Budgets{}) }

// awaitRest leaves time for the last heartbeat, and for the logs to settle.
func awaitRest() {
	time.Sleep(4 * settleInterval)
	synctest.Wait()
}

func TestRestingVolumeSendsNothingAndStillDropsASilentMember(t *testing.T) {
	inConfiguredCluster(t, mayRest, func(t *testing.T, c *cluster, w *Writer) {
		first := w.Append([]byte("before"))
		c.reach(w, first)
		busy := runtime.NumGoroutine()
		awaitRest()
		if ended := busy - runtime.NumGoroutine(); ended < 3 {
			t.Errorf("only %d goroutines have ended", ended)
		}
		work := func() (sum int64) {
			for _, n := range []*node{c.a, c.b, c.c} {
				sum += n.received.Load() + n.syncs.Load()
			}
			return sum
		}
		before := work()
		c.c.deaf.Store(true)
		time.Sleep(time.Hour)
		if work() != before || len(c.current().InSync) != 3 {
			t.Fatalf("%d bytes and syncs at rest, and the set is %s", work()-before, c.current().InSync)
		}
		if c.b.cache.Load().Get(first.Block) != nil || c.b.committed.Load() != first.Block {
			t.Errorf("b keeps its cache, or knows only of commit point %d", c.b.committed.Load())
		}

		woke, last := time.Now(), w.Append([]byte(" and after"))
		c.reach(w, last)
		if took, timing := time.Since(woke), c.a.timing; took < timing.Silence || took > timing.Silence+2*timing.Heartbeat {
			t.Errorf("the commit took %s", took)
		}
		if set := c.current().InSync; len(set) != 2 || set.Has(c.c.cfg.Self) {
			t.Errorf("the set is %s", set)
		}
		c.expectLog(c.b, last.Block, "before and after")
	})
}

func TestRestingVolumeIsScrubbed(t *testing.T) {
	inConfiguredCluster(t, mayRest, func(t *testing.T, c *cluster, w *Writer) {
		c.reach(w, w.Append([]byte(entry(2))))
		awaitRest()
		for day := range uint64(2) {
			c.rot(c.b, 2)
			time.Sleep(23 * time.Hour)
			if status := c.b.Status(); status.Repaired != day+1 {
				t.Fatalf("%d blocks are repaired on day %d", status.Repaired, day)
			}
		}
	})
}

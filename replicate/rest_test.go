package replicate

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/replicate/internal/protocol"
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

func TestVolumesShareOneResyncRateUntilCommitsWait(t *testing.T) {
	const volumes, backlogBytes, bytesPerSecond = 3, 2 << 20, 256 << 10
	synctest.Test(t, func(t *testing.T) {
		shared := NewShared(Budgets{ResyncBytesPerSecond: bytesPerSecond})
		var clusters []*cluster
		for range volumes {
			c := &cluster{t: t, configure: func(cfg *Config) { cfg.MayRest, cfg.Shared = true, shared }}
			t.Cleanup(c.links.Wait)
			c.a, c.b, c.c = c.newNode("a", "a1"), c.newNode("b", "b1"), c.newNode("c", "c1")
			c.record = Record{InSync: Set{c.a.cfg.Self, c.b.cfg.Self}, MinCopies: 2}
			c.link(c.a, c.b)
			w := c.takeOver(c.a)
			for range 32 {
				c.reach(w, w.Append(make([]byte, backlogBytes/32)))
			}
			c.a.SetResyncWindow(128 << 10)
			clusters = append(clusters, c)
		}
		for _, c := range clusters {
			c.link(c.a, c.c)
		}

		const seconds = 8
		time.Sleep(seconds * time.Second)
		var sum int64
		for _, c := range clusters {
			got := c.c.received.Load()
			if sum += got; got < seconds*bytesPerSecond/volumes/2 {
				t.Errorf("one copy got only %d bytes", got)
			}
		}
		if sum < (seconds-1)*bytesPerSecond || sum > (seconds+1)*bytesPerSecond {
			t.Errorf("%d bytes in %d s", sum, seconds)
		}

		c, began := clusters[0], time.Now()
		must(t, c.b.Close())
		c.awaitMember(c.c)
		if took := time.Since(began); took > c.a.timing.Silence {
			t.Errorf("the copy that commits wait for took %s", took)
		}
	})
}

func TestResyncWindowBoundsWhatIsOnItsWay(t *testing.T) {
	const blockBytes, windowBytes = 10_000, 50_000
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		for range 30 {
			c.reach(w, w.Append(make([]byte, blockBytes)))
		}
		c.a.SetResyncWindow(windowBytes)
		d := c.newNode("d", "d1")
		d.step(func(m *protocol.Machine) { // the promise that it would hang on
			must(t, m.Receive(c.a.cfg.Self, protocol.Message{Kind: protocol.Claim, Epoch: 1}))
			m.Unlinked(c.a.cfg.Self)
		})
		synctest.Wait()
		release := d.holdSyncs(t)
		c.link(c.a, d)
		if got := d.received.Load(); got < windowBytes-blockBytes || got > windowBytes+2*blockBytes {
			t.Errorf("%d bytes are on their way", got)
		}
		release()
		c.awaitMember(d)
	})
}

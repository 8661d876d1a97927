package replicate

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/replicate/internal/protocol"
)

func TestReplicaCatchesUpOnOnlyWhatItMissed(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		had, missed := strings.Repeat("h", 500_000), strings.Repeat("m", 50_000)
		c.reach(w, w.Append([]byte(had)))
		must(t, c.c.Close())
		mark := w.Append([]byte(missed))
		c.reach(w, mark)

		c.open(c.c)
		c.c.received.Store(0)
		c.link(c.a, c.c)
		c.awaitMember(c.c)
		c.expectLog(c.c, mark.Block, had+missed)
		if got := c.c.received.Load(); got > 60_000 {
			t.Errorf("c received %d bytes, and had missed %d", got, len(missed))
		}
	})
}

func TestBlankReplicaGetsAFullCopy(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		var log strings.Builder
		for letter := range byte(12) { // more than one window
			entry := strings.Repeat(string('a'+letter), MaxEntryBytes)
			log.WriteString(entry)
			w.Append([]byte(entry))
		}
		must(t, w.Close(c.patience()))

		// A restart empties the primary's cache, so the copy comes from its files.
		must(t, errors.Join(c.a.Close(), c.c.Close()))
		c.open(c.a)
		c.link(c.a, c.b)
		w = c.takeOver(c.a)
		blank := c.newNode("c", "c2")
		c.link(c.a, blank)
		c.awaitMember(blank)
		c.expectLog(blank, w.Reached().Block, log.String())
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

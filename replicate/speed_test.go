package replicate

import (
	"runtime"
	"testing"
	"testing/synctest"
)

func TestAllocationsAreByTheBlock(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		const blocks, entriesPerBlock, entryBytes = 100, 200, 1000
		entry := make([]byte, entryBytes)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		first := w.Reached().Block
		for range blocks {
			var last Mark
			for range entriesPerBlock {
				last = w.Append(entry)
			}
			c.reach(w, last)
		}
		runtime.ReadMemStats(&after)
		if each := (after.Mallocs - before.Mallocs) / (w.Reached().Block - first); each > 150 {
			t.Errorf("%d allocations a block, on three copies", each)
		}
		if copies := float64(after.TotalAlloc-before.TotalAlloc) / (blocks * entriesPerBlock * entryBytes); copies > 3.9 {
			t.Errorf("each byte was allocated %.1f times, for three copies", copies)
		}
	})
}

func TestSmallEntriesShareABlockUntilTheOneBeforeCommits(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		release := c.b.holdSyncs(t)
		appendNow := func(bytes int) uint64 {
			defer synctest.Wait()
			return w.Append(make([]byte, bytes)).Block
		}
		first := appendNow(1)
		second, third := appendNow(1), appendNow(earlySealBytes)
		fourth := appendNow(1)
		release()
		if second != first+1 || third != second || fourth != third+1 {
			t.Errorf("the entries went into blocks %d, %d, %d and %d", first, second, third, fourth)
		}
		c.reach(w, Mark{Block: fourth})
	})
}

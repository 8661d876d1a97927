package replicate

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestOneSyncCoversAllThatArrivedDuringTheLast(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		release, before, began := c.a.holdSyncs(t), c.a.syncs.Load(), time.Now()
		mark := w.Append([]byte("first"))
		synctest.Wait()
		for range 1000 {
			mark = w.Append([]byte("x"), []byte("y"))
		}
		release()
		c.reach(w, mark)
		if syncs, took := c.a.syncs.Load()-before, time.Since(began); syncs != 2 || took != 0 {
			t.Errorf("got %d syncs and %s of timers, want 2 and none", syncs, took)
		}
		c.expectLog(c.c, mark.Block, "first"+strings.Repeat("xy", 1000))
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

func TestLazyEntryRidesAlongOrCommitsSoon(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		lazy := w.AppendLazily([]byte("ack"))
		synctest.Wait()
		if eager := w.Append([]byte("publish")); eager != lazy {
			t.Errorf("the entries are at %+v and %+v", lazy, eager)
		}
		c.reach(w, lazy)

		began := time.Now()
		c.reach(w, w.AppendLazily([]byte("ack")))
		if took := time.Since(began); took != lazyDelay {
			t.Errorf("a lone lazy entry took %s", took)
		}
	})
}

func TestBarrierCoversEarlierEntriesAndSyncsNothingItself(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		began, entry := time.Now(), w.AppendLazily([]byte("ack"))
		c.reach(w, w.Barrier())
		if !w.Reached().Covers(entry) {
			t.Error("the barrier overtook an entry")
		}
		reached, syncs, barrier := w.Reached(), c.b.syncs.Load(), w.Barrier()
		c.reach(w, barrier)
		if reached.Covers(barrier) || c.b.syncs.Load() != syncs || time.Since(began) != 0 {
			t.Error("a barrier should take a new round, and no sync or timer")
		}
	})
}

func TestConcurrentEntriesAreInTheBlocksThatTheirMarksName(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		var marks [4][200]Mark
		entry := func(writer, i int) string { return fmt.Sprintf("<%d %d>", writer, i) }
		var writers sync.WaitGroup
		for writer := range marks {
			writers.Go(func() {
				for i := range marks[writer] {
					marks[writer][i] = w.Append([]byte(entry(writer, i)), make([]byte, i*40))
					w.Barrier()
				}
			})
		}
		writers.Wait()
		c.reach(w, w.Barrier())
		for writer := range marks {
			for i, mark := range marks[writer] {
				if payload, err := c.a.Read(mark.Block); !strings.Contains(string(payload), entry(writer, i)) {
					t.Fatalf("block %d lacks %s: %v", mark.Block, entry(writer, i), err)
				}
			}
		}
	})
}

func TestThrottleBlocksWhileTooMuchIsUncommitted(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		release, entry := c.b.holdSyncs(t), make([]byte, MaxEntryBytes)
		soon, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		for appended := 0; w.Throttle(soon) == nil; appended += len(entry) {
			if appended > maxUncommittedBytes+2*len(entry) {
				t.Fatalf("%d bytes are let through", appended)
			}
			w.Append(entry)
		}
		if soon.Err() == nil {
			t.Fatal(w.Err())
		}
		release()
		must(t, w.Throttle(c.patience()))
	})
}

func TestWriterCloseCommitsAllAndHandsOver(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		mark := w.AppendLazily([]byte("last"))
		must(t, w.Close(c.patience()))
		if !w.Reached().Covers(mark) || w.Throttle(t.Context()) == nil {
			t.Errorf("the writer is at %+v: %v", w.Reached(), w.Err())
		}
		c.expectLog(c.b, c.takeOver(c.b).Reached().Block, "last")
	})
}

func TestWriterCloseGivesUpWithItsContext(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		c.a.holdSyncs(t)
		w.Append([]byte("stuck"))
		if err := w.Close(c.patience()); !errors.Is(err, context.DeadlineExceeded) || w.Err() == nil {
			t.Errorf("got %v, and the writer says %v", err, w.Err())
		}
	})
}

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

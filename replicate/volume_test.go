package replicate

import (
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
)

func TestShippingDoesNotWaitForTheLocalSync(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		release, before := c.a.holdSyncs(t), c.b.syncs.Load()
		mark := w.Append([]byte("one"))
		synctest.Wait()
		if c.b.syncs.Load() != before+1 {
			t.Error("b has not synced the block")
		}
		if _, err := c.a.Read(mark.Block); err == nil || w.Reached().Covers(mark) {
			t.Error("the block is committed before the primary has it")
		}
		release()
		c.expectLog(c.b, mark.Block, "one")
	})
}

func TestDeposedPrimaryConfirmsNothingAndLosesItsTail(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, old *Writer) {
		c.reach(old, old.Append([]byte("kept ")))
		must(t, errors.Join(c.b.Close(), c.c.Close()))
		lost := old.Append([]byte("lost "))
		synctest.Wait()
		barrier := old.Barrier()

		successor := c.b
		if !c.current().InSync.Has(successor.cfg.Self) {
			successor = c.c
		}
		c.open(c.b)
		c.open(c.c)
		c.link(c.b, c.c)
		w := c.takeOver(successor)
		mark := w.Append([]byte("new"))
		c.reach(w, mark)

		c.link(c.a, successor)
		c.expectLog(c.a, mark.Block, "kept new")
		if err := old.Err(); err == nil || !strings.Contains(err.Error(), "epoch 2") {
			t.Errorf("the old writer's error is %v", err)
		}
		for _, mark := range []Mark{lost, barrier, old.Append([]byte("late")), old.Barrier()} {
			if old.Reached().Covers(mark) {
				t.Errorf("the old writer has reached %+v", mark)
			}
		}
	})
}

func TestForcedTakeoverSetsATailAside(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		c.fill(w, 3)
		must(t, c.c.Close())
		c.fill(w, 6)
		must(t, c.b.Close())
		c.restart(c.a)
		c.restart(c.c)
		old := c.current()
		forced, _ := c.Swap(t.Context(), old, old.Forced(c.c.cfg.Self))
		w, err := c.c.Lead(c.patience(), forced)
		must(t, err)
		c.fill(w, 5)

		c.link(c.a, c.c)
		if _, err := c.a.Read(4); !errors.Is(err, ErrSetAside) || !errors.Is(c.a.Err(), ErrSetAside) {
			t.Fatalf("a reads on with %v, and says %v", err, c.a.Err())
		}
		c.restart(c.a, c.c)
		c.awaitMember(c.a)
		c.expectLog(c.a, 5, entry(2)+entry(3)+entry(5))

		tails := c.a.Status().SetAside
		if len(tails) != 1 {
			t.Fatalf("a has set aside %q", tails)
		}
		tail, err := OpenArchive(tails[0])
		must(t, err)
		defer tail.Close()
		c.expectEntries(tail.Read, 4, 6)
	})
}

func TestLearningOfATakeoverEndsTheWriter(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		c.a.Learn(c.current().TakenOver(c.b.cfg.Self, false))
		if _, err := w.Wait(c.patience(), w.Reached()); err == nil || err.Error() != "b has taken over at epoch 2" {
			t.Errorf("got %v", err)
		}
	})
}

func TestFailedSyncEndsTheVolume(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		failure := error(syscall.EIO)
		c.a.failure.Store(&failure)
		mark := w.Append([]byte("one"))
		synctest.Wait()
		if !errors.Is(c.a.Err(), failure) || w.Err() == nil || w.Reached().Covers(mark) {
			t.Errorf("the volume says %v, and the writer %v at %+v", c.a.Err(), w.Err(), w.Reached())
		}
	})
}

func TestCloseEndsEveryWait(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		ctx, ended := c.patience(), make(chan error, 3)
		conn, neverRead := net.Pipe()
		defer neverRead.Close()
		go func() { ended <- c.a.Link(ctx, Member{Node: "d"}, conn) }()
		go func() { _, err := c.a.WaitCommit(ctx, 100); ended <- err }()
		go func() { _, err := w.Wait(ctx, w.Reached()); ended <- err }()
		synctest.Wait()

		must(t, c.a.Close())
		for range cap(ended) {
			if err := <-ended; err == nil || err.Error() != errClosed.Error() {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestScratchStartsEmptyEachTime(t *testing.T) {
	dir := t.TempDir()
	for range 2 {
		v, w, err := OpenScratch(dir)
		must(t, err)
		mark := w.Append([]byte("one"))
		must(t, w.Close(t.Context()))
		if payload, err := v.Read(2); mark.Block != 2 || string(payload) != "one" {
			t.Errorf("block %d is %q: %v", mark.Block, payload, err)
		}
		must(t, v.Close())
	}
}

func TestDirectoryOpensOnlyForItsOwner(t *testing.T) {
	cfg := Config{Dir: t.TempDir(), Cluster: "one"}
	v, err := Open(cfg)
	must(t, err)
	must(t, v.Close())
	cfg.Cluster = "two"
	if _, err := Open(cfg); err == nil || !strings.Contains(err.Error(), cfg.Dir) {
		t.Errorf("got %v", err)
	}
}

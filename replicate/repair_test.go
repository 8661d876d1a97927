package replicate

import (
	"errors"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
)

func only(number uint64) []Range { return []Range{{From: number, Through: number}} }

func TestReadMendsABadBlock(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		c.fill(w, 15)
		c.rot(c.b, 3)
		c.restart(c.b, c.c)
		if stamp, err := c.b.Stamp(3); !errors.Is(err, ErrDamaged) || stamp.Epoch != 1 {
			t.Errorf("the stamp is %v: %v", stamp, err)
		}
		c.expectEntries(c.b.Read, 3, 3)
		c.restart(c.b)
		c.expectEntries(c.b.Read, 2, 14)
	})
}

func TestReadTellsDamageFromLoss(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		c.fill(w, 15)
		for _, n := range []*node{c.a, c.b, c.c} {
			c.rot(n, 3)
		}
		c.restart(c.a)
		c.restart(c.b, c.a)
		began := time.Now()
		if _, err := c.b.Read(3); !errors.Is(err, ErrDamaged) || errors.Is(err, ErrLost) || time.Since(began) > 0 {
			t.Errorf("with c away, got %v after %s", err, time.Since(began))
		}
		c.restart(c.c, c.b)
		if _, err := c.b.Read(3); !errors.Is(err, ErrLost) || !errors.Is(err, ErrDamaged) || !slices.Equal(c.b.Status().Lost, only(3)) {
			t.Errorf("got %v and %+v", err, c.b.Status())
		}
	})
}

func TestResyncCarriesALostBlockAcross(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		c.fill(w, 15)
		must(t, c.c.Close())
		c.rot(c.a, 3)
		c.rot(c.b, 3)
		c.restart(c.a)
		c.restart(c.b, c.a)
		c.takeOver(c.a)

		blank := c.newNode("c", "c2")
		c.link(c.a, blank)
		c.awaitMember(blank)
		c.restart(blank, c.a, c.b)
		if _, err := blank.Read(3); !errors.Is(err, ErrLost) {
			t.Errorf("block 3 gives %v", err)
		}
		c.expectEntries(blank.Read, 2, 2)
		c.expectEntries(blank.Read, 4, 15)
	})
}

func TestDeletedSegmentIsMendedUnasked(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		c.fill(w, 40)
		must(t, c.b.Close())
		path, _ := c.find(c.b, 20)
		must(t, os.Remove(path))
		c.restart(c.b)
		if damaged := c.b.Status().Damaged; len(damaged) != 1 || !damaged[0].Has(20) {
			t.Fatalf("b knows of damage in %v", damaged)
		}
		c.restart(c.b, c.a)
		c.restart(c.b)
		c.expectEntries(c.b.Read, 2, 39)
	})
}

func TestVerifyLooksPastTheCache(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		c.fill(w, 25)
		c.restart(c.a)
		c.restart(c.b, c.a)
		c.restart(c.c, c.a)
		c.takeOver(c.a)
		c.expectEntries(c.a.Read, 3, 3)
		c.rot(c.a, 3)
		for _, n := range []*node{c.a, c.b, c.c} {
			c.rot(n, 20)
		}
		var done, total int64
		verdict, err := c.a.Verify(c.patience(), func(d, t int64) { done, total = d, t })
		must(t, err)
		if verdict.Checked != (Range{From: 1, Through: 26}) || !slices.Equal(verdict.Repaired, only(3)) || !slices.Equal(verdict.Lost, only(20)) || len(verdict.Damaged) > 0 {
			t.Errorf("got %+v", verdict)
		}
		if done != total || total < verdict.Bytes || verdict.Bytes < 22*100<<10 {
			t.Errorf("%d of %d bytes are done, and %d were good", done, total, verdict.Bytes)
		}
	})
}

func TestScrubMendsWhatNobodyReads(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		c.fill(w, 15)
		c.b.cfg.ScrubInterval = 5 * time.Second
		c.restart(c.b, c.a)
		c.rot(c.b, 3)
		time.Sleep(5 * time.Second)
		synctest.Wait()
		if status := c.b.Status(); status.Repaired != 1 || status.ScrubbedAt.IsZero() {
			t.Errorf("got %+v", status)
		}
	})
}

func TestReadServesABadBlockBetweenTwoLostOnes(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		c.fill(w, 19)
		for range 3 { // too small for the index to mark each
			c.reach(w, w.Append([]byte(label(w.Reached().Block+1))))
		}
		c.fill(w, 25)
		path, from := c.find(c.b, 20)
		_, to := c.find(c.b, 22)
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		must(t, err)
		_, err = file.WriteAt(make([]byte, to-from+block.HeaderBytes+1), from-block.HeaderBytes) // heads too, so that block 21 has no known place
		must(t, errors.Join(err, file.Close()))
		for _, n := range []*node{c.a, c.c} {
			c.rot(n, 20)
			c.rot(n, 22)
			c.restart(n)
		}
		c.restart(c.b, c.a, c.c)
		for _, number := range []uint64{20, 22} {
			if _, err := c.b.Read(number); !errors.Is(err, ErrLost) {
				t.Errorf("block %d gives %v", number, err)
			}
		}
		if payload, err := c.b.Read(21); string(payload) != label(21) {
			t.Errorf("block 21 is %q: %v", payload, err)
		}
		if damaged := c.b.Status().Damaged; !slices.Equal(damaged, only(21)) {
			t.Errorf("%v are damaged", damaged)
		}
	})
}

func TestBlockThatIsGoodOnlyInMemoryIsNotLost(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		c.fill(w, 15)
		for _, n := range []*node{c.b, c.c} {
			c.rot(n, 3)
			c.restart(n, c.a)
		}
		c.rot(c.a, 3)
		verdict, err := c.a.Verify(c.patience(), nil)
		if err != nil || !slices.Equal(verdict.Repaired, only(3)) {
			t.Errorf("got %+v: %v", verdict, err)
		}
		c.restart(c.a)
		c.expectEntries(c.a.Read, 3, 3)
	})
}

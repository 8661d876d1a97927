package replicate

import (
	"errors"
	"testing"
	"testing/synctest"
)

func TestTrimSparesWhatIsKept(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		c.fill(w, 40)
		c.restart(c.b, c.a)
		base := Base{First: 35, Anchor: 39}
		c.b.Trim(base, Range{From: 3, Through: 3})
		c.b.Trim(Base{First: 10, Anchor: 12})
		synctest.Wait()
		if _, err := c.b.Read(20); !errors.Is(err, ErrTrimmed) || c.b.Base() != base {
			t.Errorf("with the base %v, block 20 gives %v", c.b.Base(), err)
		}
		if bytes := c.b.Bytes(base.First); bytes <= 0 || bytes > 2<<20 {
			t.Errorf("six blocks take %d bytes", bytes)
		}
		_, err := c.b.Stamp(3)
		must(t, err)

		c.b.Trim(base)
		synctest.Wait()
		if _, err := c.b.Stamp(3); !errors.Is(err, ErrTrimmed) {
			t.Errorf("block 3 gives %v", err)
		}
	})
}

func TestBlankReplicaStartsAtTheBase(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		c.fill(w, 30)
		base := Base{First: 25, Anchor: 29}
		c.a.Trim(base)
		must(t, c.c.Close())
		blank := c.newNode("c", "c2")
		c.link(c.a, blank)
		c.awaitMember(blank)
		c.restart(blank, c.a)
		c.expectEntries(blank.Read, 25, 30)

		want, _ := c.a.Stamp(30)
		if got, err := blank.Stamp(30); got != want || err != nil || blank.Base() != base {
			t.Errorf("the stamp is %v, want %v, and the base is %v: %v", got, want, blank.Base(), err)
		}
		if _, err := blank.Read(24); !errors.Is(err, ErrTrimmed) {
			t.Errorf("block 24 gives %v", err)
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

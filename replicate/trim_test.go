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

		want, err := c.a.Stamp(30)
		must(t, err)
		if got, err := blank.Stamp(30); got != want || err != nil || blank.Base() != base {
			t.Errorf("the stamp is %v, want %v, and the base is %v: %v", got, want, blank.Base(), err)
		}
		if _, err := blank.Read(24); !errors.Is(err, ErrTrimmed) {
			t.Errorf("block 24 gives %v", err)
		}
	})
}

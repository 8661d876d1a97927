package replicate

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

// Nothing comes after the last block to show that it was ever whole.
func TestLoneNodeNamesItsLastBlockAsLost(t *testing.T) {
	stops := map[string]func(*testing.T, *node){
		"after a clean stop": func(t *testing.T, n *node) { must(t, n.Close()) },
		"after a crash while idle": func(t *testing.T, n *node) {
			time.Sleep(2 * settleInterval)
			synctest.Wait()
			image := filepath.Join(t.TempDir(), "image")
			must(t, os.CopyFS(image, os.DirFS(n.cfg.Dir)))
			must(t, n.Close())
			n.cfg.Dir = image
		},
	}
	for name, stop := range stops {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := &cluster{t: t}
				n := &node{cfg: Config{Dir: t.TempDir(), Self: Member{Node: "a", Disk: "a1"}, Records: c, Copies: 1}}
				c.record = Record{InSync: Set{n.cfg.Self}, MinCopies: 1}
				c.open(n)
				defer func() { _ = n.Close() }()
				w := c.takeOver(n)
				c.reach(w, w.Append([]byte(entry(2))))
				stop(t, n)

				c.rot(n, 2)
				c.open(n)
				c.takeOver(n)
				if payload, err := n.Read(2); !errors.Is(err, ErrLost) {
					t.Errorf("block 2 is %.20q: %v", payload, err)
				}
			})
		})
	}
}

func TestOnlyAPauseCostsTheSyncsOfAMark(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster, w *Writer) {
		time.Sleep(time.Minute)
		before := c.b.syncs.Load()
		for range 10 {
			c.reach(w, w.Append([]byte("steady")))
			time.Sleep(settleInterval * 9 / 10)
		}
		time.Sleep(time.Minute)
		if got := c.b.syncs.Load() - before; got != 10+2 {
			t.Errorf("%d syncs for 10 blocks and one mark", got)
		}
	})
}

package replicate

import (
	"errors"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/replicate/internal/disk"
)

type refusingDir struct {
	disk.Dir
	refusing *atomic.Bool
}

type refusingFile struct {
	disk.File
	refusing *atomic.Bool
}

func (d refusingDir) Open(name string) (disk.File, error) {
	file, err := d.Dir.Open(name)
	return refusingFile{file, d.refusing}, err
}

func (f refusingFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.refusing.Load() {
		return 0, syscall.EIO
	}
	return f.File.ReadAt(p, offset)
}

func TestOnlyAReadErrorThatLastsLosesABlock(t *testing.T) {
	for spell, wantLost := range map[time.Duration]bool{readFailureGrace / 2: false, 2 * readFailureGrace: true} {
		synctest.Test(t, func(t *testing.T) {
			c, refusing := &cluster{t: t}, new(atomic.Bool)
			n := &node{cfg: Config{Self: Member{Node: "a", Disk: "a1"}, Records: c}}
			c.record = Record{InSync: Set{n.cfg.Self}, MinCopies: 1}
			dir, err := disk.Durable(t.TempDir())
			must(t, err)
			n.Volume, err = open(refusingDir{dir, refusing}, n.cfg)
			must(t, err)
			defer n.Close()
			w := c.takeOver(n)
			c.reach(w, w.Append([]byte(entry(2))))
			n.cache.Load().Clear()

			refusing.Store(true)
			for began := time.Now(); time.Since(began) < spell; time.Sleep(5 * time.Second) {
				if _, err = n.Read(2); !errors.Is(err, ErrDamaged) {
					t.Fatalf("a refused read gave %v", err)
				}
			}
			if errors.Is(err, ErrLost) != wantLost {
				t.Errorf("after %s of refusals, the read gave %v", spell, err)
			}
			refusing.Store(false)
			if payload, err := n.Read(2); string(payload) != entry(2) {
				t.Errorf("once the disk works, the block is %.20q: %v", payload, err)
			}
		})
	}
}

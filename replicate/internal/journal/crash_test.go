package journal_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk/disktest"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

// model is what a journal should hold.
type model struct {
	blocks              []block.Block
	promised, committed uint64
}

func (m *model) apply(w journal.Write) {
	if w.Block == nil {
		m.promised = w.Promise
		return
	}
	m.blocks = append(slices.Clone(m.blocks[:w.Block.Number()-1]), w.Block)
}

// randomWrite appends, cuts or promises. As in a catch-up, a block may call
// others committed that are not synced here yet.
func (m *model) randomWrite(random *rand.Rand) journal.Write {
	after := uint64(len(m.blocks))
	switch random.IntN(8) {
	case 0:
		return journal.Write{Promise: m.promised + 1}
	case 1:
		after -= random.Uint64N(after - m.committed + 1)
	case 2:
		m.committed += random.Uint64N(after - m.committed + 1)
	}
	header := block.Header{Number: after + 1, Epoch: m.promised + 1, Commit: m.committed}
	if after > 0 {
		header.Previous = m.blocks[after-1].CRC()
	}
	// With few sizes, a new frame often ends just where one that was cut began.
	// No two are alike, since the protocol cuts only where logs differ.
	payload := bytes.Repeat(fmt.Appendf(nil, "%016x", random.Uint64()), 1+2*random.IntN(3))
	return journal.Write{Block: block.New(header, payload)}
}

// crashTest works on a journal until the disk fails, again and again.
type crashTest struct {
	*testing.T
	random       *rand.Rand
	dir          *disktest.Dir
	segmentBytes int64
	// possible has the last state that was reported stored, and each that was on its way.
	possible []model
}

func TestJournalKeepsWhatItStoredWhereverItIsInterrupted(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			c := crashTest{T: t, random: random, dir: disktest.New(), segmentBytes: 1 << random.IntN(13), possible: []model{{}}}
			for range 20 {
				c.dir.FailAfter(random.IntN(40))
				c.live()
				if random.IntN(2) == 0 {
					c.dir = c.dir.AfterPowerLoss(random)
				}
			}
		})
	}
}

func (c *crashTest) live() {
	j, found, err := journal.Open(c.dir, owner, journal.Options{SegmentBytes: c.segmentBytes})
	if err == nil {
		c.checkRecovery(j, found)
	}
	for err == nil {
		state := c.possible[0]
		writes := make([]journal.Write, 1+c.random.IntN(5))
		for i := range writes {
			writes[i] = state.randomWrite(c.random)
			state.apply(writes[i])
			c.possible = append(c.possible, state)
		}
		if err = j.Store(writes); err == nil {
			c.possible = []model{state}
		}
	}
	if !errors.Is(err, disktest.ErrInjected) {
		c.Fatal(err)
	}
}

// checkRecovery wants the start of some possible log, with all that they share.
func (c *crashTest) checkRecovery(j *journal.Journal, found journal.Contents) {
	got := model{blocks: readAll(c.T, j, found.History.End), promised: found.Promised, committed: found.Committed}
	oldest, newest := c.possible[0], c.possible[len(c.possible)-1]
	shared := len(oldest.blocks)
	for _, m := range c.possible {
		shared = min(shared, inCommon(oldest.blocks, m.blocks))
	}
	switch {
	case len(got.blocks) < shared:
		c.Fatalf("%d blocks are left of %d", len(got.blocks), shared)
	case !slices.ContainsFunc(c.possible, func(m model) bool { return inCommon(m.blocks, got.blocks) == len(got.blocks) }):
		c.Fatalf("these %d blocks were never the log", len(got.blocks))
	case got.promised < oldest.promised || got.promised > newest.promised:
		c.Fatalf("the promise is %d, want %d to %d", got.promised, oldest.promised, newest.promised)
	case got.committed > newest.committed:
		c.Fatalf("the commit point is %d, want at most %d", got.committed, newest.committed)
	}
	c.possible = []model{got}
}

func inCommon(a, b []block.Block) (count int) {
	for count < min(len(a), len(b)) && bytes.Equal(a[count], b[count]) {
		count++
	}
	return count
}

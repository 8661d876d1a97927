package journal_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"syscall"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk/disktest"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

const seeds = 40

// model is what a journal should hold.
type model struct {
	log                 chain
	base                block.Base
	promised, committed uint64
	// bad has the blocks that may be unreadable.
	bad map[uint64]bool
}

func (m model) clone() model {
	m.log, m.bad = slices.Clip(m.log), maps.Clone(m.bad)
	return m
}

func (m *model) cut(end uint64) {
	m.log, m.committed = slices.Clip(m.log[:end]), min(m.committed, end)
	maps.DeleteFunc(m.bad, func(number uint64, _ bool) bool { return number > end })
}

// crashTest works on a journal until the disk fails, again and again.
type crashTest struct {
	*testing.T
	random  *rand.Rand
	dir     *disktest.Dir
	options journal.Options
	// harms says that files are damaged too, and harmed that one has been since the last check.
	harms, harmed   bool
	lostPower, full bool
	scale           int
	epoch           uint64
	// possible has the last state that was reported stored, and each that was on its way.
	possible []model
	// doubtful blocks were bad when the disk failed. The page cache may hold an
	// unfinished mend of one, which the next power loss undoes.
	doubtful map[uint64]bool
}

func TestJournalKeepsWhatItStoredWhereverItIsInterrupted(t *testing.T) { runCrashTests(t, false) }

func TestDamageCanBeMendedWhereverItIsInterrupted(t *testing.T) { runCrashTests(t, true) }

func runCrashTests(t *testing.T, harms bool) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			c := crashTest{T: t, random: random, dir: disktest.New(), harms: harms, scale: 1, epoch: 1, doubtful: map[uint64]bool{}}
			c.options = journal.Options{SegmentBytes: 256 << random.IntN(5), ReserveBytes: 1000 * random.Int64N(2), Salt: 1}
			if seed%10 == 0 { // large enough for an index
				c.scale, c.options.SegmentBytes = 100, 64<<10
			}
			c.possible = []model{{base: block.Untrimmed, bad: map[uint64]bool{}}}
			for range 20 {
				c.dir.FailAfter(random.IntN(150))
				c.live()
				if random.IntN(2) == 0 {
					c.dir, c.lostPower = c.dir.AfterPowerLoss(random), true
				}
				if harms && !c.harmed && random.IntN(2) == 0 {
					c.harm()
				}
			}
		})
	}
}

// harm spares the state, whose copies may not both be whole after a crash.
func (c *crashTest) harm() {
	if names, _ := c.dir.List(); len(names) > 2 {
		name := names[c.random.IntN(len(names)-2)]
		size, _ := c.dir.Size(name)
		at := c.random.Int64N(size + 1)
		switch c.harmed = true; c.random.IntN(4) {
		case 0:
			c.dir.Delete(name)
		case 1:
			c.dir.Shorten(name, at)
		default:
			c.dir.FlipBit(name, 8*at)
		}
	}
}

func (c *crashTest) live() {
	j, found, err := journal.Open(c.dir, owner, c.options)
	if errors.Is(err, disktest.ErrInjected) {
		return
	}
	must(c, err)
	c.checkRecovery(j, found)
	c.dir.Limit(-1)
	if c.full = c.random.IntN(5) == 0; c.full {
		c.dir.Limit(c.dir.Used())
	}
	for err == nil {
		state := c.possible[0]
		writes := make([]journal.Write, 1+c.random.IntN(5))
		for i := range writes {
			state = state.clone()
			writes[i] = c.randomWrite(&state)
			c.possible = append(c.possible, state)
		}
		if err = j.Store(writes); err == nil {
			c.possible = []model{state}
			c.checkBlocks(j, state)
		}
		if err == nil && c.random.IntN(4) == 0 {
			state.committed = c.between(state.committed, state.log.end())
			c.possible, err = []model{state}, j.Settle(state.committed)
		}
		if c.random.IntN(4) == 0 {
			j.Rest()
		}
		if err == nil && c.random.IntN(2) == 0 {
			err = j.Tidy()
		}
	}
	if !errors.Is(err, disktest.ErrInjected) && !errors.Is(err, syscall.ENOSPC) {
		c.Fatal(err)
	}
}

func (c *crashTest) between(low, high uint64) uint64 { return low + c.random.Uint64N(high-low+1) }

// grow may call blocks committed that are not synced here yet, as in a catch-up.
// With few sizes, a new frame often ends just where one that was cut began.
func (c *crashTest) grow(m *model) block.Block {
	if c.random.IntN(2) == 0 {
		m.committed = c.between(m.committed, m.log.end())
	}
	payload := bytes.Repeat(fmt.Appendf(nil, "%016x", c.random.Uint64()), c.scale*(1+2*c.random.IntN(3)))
	m.log = append(m.log, m.log.next(c.epoch, m.committed, payload))
	return m.log[len(m.log)-1]
}

// randomWrite makes one, and applies it to m.
func (c *crashTest) randomWrite(m *model) journal.Write {
	bad := slices.Sorted(maps.Keys(m.bad))
	switch kind := c.random.IntN(40); {
	case kind == 0 || m.log.end()+1 < m.base.First:
		m.cut(c.between(0, m.log.end()))
		for c.epoch++; c.random.IntN(4) > 0; {
			c.grow(m)
		}
		m.base, m.committed = block.Base{First: m.log.end() + 1, Anchor: m.log.end() + 2}, m.log.end()
		clear(m.bad)
		return journal.Write{Restart: &journal.Origin{Base: m.base, History: m.log.history(), LastCRC: m.log.lastCRC()}}
	case kind < 3:
		m.promised = max(m.promised+1, c.epoch+1)
		return journal.Write{Promise: m.promised}
	case kind < 6 && m.committed >= max(m.base.First, m.base.Anchor):
		m.base = block.Base{First: c.between(m.base.First, m.committed+1), Anchor: m.committed}
		maps.DeleteFunc(m.bad, func(number uint64, _ bool) bool { return number < m.base.First })
		from := c.between(1, m.base.First)
		return journal.Write{Trim: &journal.Trim{Base: m.base, Keep: []block.Range{{From: from, Through: from}}}}
	case kind < 20 && len(bad) > 0 && !c.full:
		delete(m.bad, bad[0])
		return journal.Write{Mend: m.log[bad[0]-1]}
	}

	if m.promised > c.epoch && c.random.IntN(2) == 0 {
		c.epoch = m.promised
	}
	if c.random.IntN(8) == 0 {
		floor := m.base.First - 1
		if c.random.IntN(4) > 0 { // else it is forced
			floor = max(floor, m.committed)
		}
		m.cut(c.between(floor, m.log.end()))
		c.epoch++
		c.possible = append(c.possible, m.clone())
	}
	if c.random.IntN(20) > 0 {
		return journal.Write{Block: c.grow(m)}
	}
	first := m.log.end() + 1
	for range 1 + c.random.IntN(6) {
		m.bad[c.grow(m).Number()] = true
	}
	return journal.Write{Hole: &journal.Hole{First: first, History: m.log.history(), LastCRC: m.log.lastCRC()}}
}

func (c *crashTest) checkBlocks(j *journal.Journal, m model) {
	for _, number := range badBlocks(c, j, m.log, m.base.First) {
		if !m.bad[number] {
			c.Fatalf("block %d is bad", number)
		}
	}
}

// checkRecovery wants one of the possible states. Only harm may shorten it.
func (c *crashTest) checkRecovery(j *journal.Journal, found journal.Contents) {
	oldest, newest, end := c.possible[0], c.possible[len(c.possible)-1], found.History.End
	if found.Promised < oldest.promised || found.Promised > newest.promised {
		c.Fatalf("the promise is %d, want %d to %d", found.Promised, oldest.promised, newest.promised)
	}
	i := slices.IndexFunc(c.possible, func(m model) bool {
		if end > m.log.end() || end < m.log.end() && !c.harmed {
			return false
		}
		kept := m.log[:end]
		return found.Base == m.base && found.LastCRC == kept.lastCRC() && (end == 0 || reflect.DeepEqual(found.History, kept.history()))
	})
	if i < 0 {
		c.Fatalf("%+v was never the state", found)
	}
	got := c.possible[i].clone()
	got.cut(end)
	got.promised, got.committed = found.Promised, found.Committed
	if !slices.ContainsFunc(c.possible, func(m model) bool { return m.committed >= found.Committed }) {
		c.Fatalf("block %d was never committed", found.Committed)
	}

	for _, m := range c.possible {
		maps.Copy(c.doubtful, m.bad)
	}
	clear(got.bad)
	for _, number := range badBlocks(c, j, got.log, got.base.First) {
		if !c.harmed && !c.doubtful[number] {
			c.Fatalf("block %d is bad", number)
		}
		got.bad[number] = true
	}
	for _, number := range numbers(found.Damaged...) {
		if !got.bad[number] {
			c.Fatalf("block %d is called damaged, and is good", number)
		}
	}
	if c.lostPower {
		clear(c.doubtful)
	}
	c.possible, c.harmed, c.lostPower = []model{got}, false, false
}

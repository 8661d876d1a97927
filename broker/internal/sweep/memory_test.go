package sweep_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/replicate"
	"github.com/warrenmq/warren/replicate/simulation"
)

// memory is a log that needs no protocol, and whose blocks can be lost at will.
// It gives the store far more work for the time than the simulated cluster does.
type memory struct {
	app    simulation.Application
	random *rand.Rand
	copies [3]*memoryCopy
	notes  []string

	blocks           []memoryBlock
	epoch, committed uint64
	primary          *memoryCopy
	lost             map[uint64]bool
	// flaky has reads fail now and then, as if a peer had to be asked.
	flaky bool
}

type memoryBlock struct {
	payload []byte
	epoch   uint64
	// before is the size of the blocks before it.
	before int64
}

type memoryCopy struct {
	*memory
	number int
	known  uint64
	base   replicate.Base
	keep   []replicate.Range
}

func runInMemory(t testing.TB, seed uint64, app simulation.Application, losesBlocks bool) {
	m := &memory{app: app, random: rand.New(rand.NewPCG(seed, 2)), lost: map[uint64]bool{}, flaky: seed%4 == 0}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("after:\n%s", strings.Join(m.notes[max(0, len(m.notes)-40):], "\n"))
		}
	})
	for i := range m.copies {
		m.copies[i] = &memoryCopy{memory: m, number: i, base: replicate.Base{First: 1}}
		app.Start(i, m.copies[i])
	}
	m.failOver()
	for range 300 {
		m.turn()
		switch c := pick(m.random, m.copies[:]); m.random.IntN(100) {
		case 0, 1:
			m.failOver()
		case 2, 3, 4, 5:
			c.restart()
		case 6:
			if c.base.Anchor < m.primary.base.Anchor {
				c.base, c.keep = m.primary.base, nil
			}
		case 7, 8:
			if first := m.primary.base.First; losesBlocks && m.committed >= first {
				number := first + m.random.Uint64N(m.committed+1-first)
				m.lost[number] = true
				c.Note("block %d is lost everywhere", number)
			}
		}
	}
	m.flaky = false
	for turns, awaited := 0, app.Finish(); awaited != ""; turns, awaited = turns+1, app.Finish() {
		if m.turn(); turns == 5000 {
			t.Fatalf("waited in vain for %s", awaited)
		}
	}
}

func (m *memory) turn() {
	for range m.random.IntN(len(m.blocks) - int(m.committed) + 1) {
		m.committed++
		m.app.Commit(m.committed, m.blocks[m.committed-1].epoch, m.blocks[m.committed-1].payload)
	}
	for _, c := range m.copies {
		if c == m.primary || c.known < c.base.Anchor || m.random.IntN(3) == 0 {
			c.known = m.committed
		}
		m.app.Turn(c.number)
	}
}

// failOver keeps any part of what was not committed.
func (m *memory) failOver() {
	m.blocks = m.blocks[:int(m.committed)+m.random.IntN(len(m.blocks)-int(m.committed)+1)]
	m.primary, m.epoch = pick(m.random, m.copies[:]), m.epoch+1
	m.primary.Propose(nil, 0)
	m.primary.Note("opens epoch %d with block %d", m.epoch, len(m.blocks))
}

func (c *memoryCopy) restart() {
	c.known, c.keep = max(c.base.Anchor, c.known-min(c.known, c.random.Uint64N(4))), nil
	c.app.Start(c.number, c)
	if c == c.primary {
		c.failOver()
	}
}

func (c *memoryCopy) Read(number uint64) ([]byte, error) {
	if number == 0 || number > c.known {
		return nil, fmt.Errorf("block %d is not committed", number)
	}
	if _, err := c.Stamp(number); err != nil {
		return nil, err
	}
	return c.blocks[number-1].payload, nil
}

func (c *memoryCopy) Stamp(number uint64) (replicate.Stamp, error) {
	if number == 0 || number > uint64(len(c.blocks)) {
		return replicate.Stamp{}, fmt.Errorf("block %d is not stored", number)
	}
	stamp := replicate.Stamp{Epoch: c.blocks[number-1].epoch}
	switch kept := func(r replicate.Range) bool { return r.From <= number && number <= r.Through }; {
	case number < c.base.First && !slices.ContainsFunc(c.keep, kept):
		return replicate.Stamp{}, replicate.ErrTrimmed
	case c.lost[number]:
		return stamp, replicate.ErrLost
	case c.flaky && c.random.IntN(200) == 0:
		return stamp, replicate.ErrDamaged
	}
	return stamp, nil
}

func (c *memoryCopy) Base() replicate.Base { return c.base }

func (c *memoryCopy) Trim(base replicate.Base, keep ...replicate.Range) {
	if base.Anchor >= c.base.Anchor {
		c.base, c.keep = base, keep
	}
}

func (c *memoryCopy) Bytes(from uint64) int64 {
	return c.before(len(c.blocks)+1) - c.before(int(max(from, c.base.First)))
}

func (m *memory) before(number int) int64 {
	const headerBytes = 40
	if number <= len(m.blocks) {
		return m.blocks[number-1].before
	} else if len(m.blocks) == 0 {
		return 0
	}
	last := m.blocks[len(m.blocks)-1]
	return last.before + headerBytes + int64(len(last.payload))
}

func (c *memoryCopy) Progress() (end, committed, serving uint64) {
	if c == c.primary && c.known > 0 && c.blocks[c.known-1].epoch == c.epoch {
		serving = c.epoch
	}
	return uint64(len(c.blocks)), c.known, serving
}

func (c *memoryCopy) Lost() (lost []replicate.Range) {
	for _, number := range slices.Sorted(maps.Keys(c.lost)) {
		if number >= c.base.First {
			lost = append(lost, replicate.Range{From: number, Through: number})
		}
	}
	return lost
}

func (c *memoryCopy) Propose(payload []byte, trimsBelow uint64) {
	c.blocks = append(c.blocks, memoryBlock{payload, c.epoch, c.before(len(c.blocks) + 1)})
	if trimsBelow > 0 {
		c.Note("writes the trim {%d %d}", trimsBelow, len(c.blocks))
	}
}

func (c *memoryCopy) Note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf("%c: ", 'a'+c.number)+fmt.Sprintf(format, args...))
}

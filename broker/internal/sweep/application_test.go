package sweep_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/warrenmq/warren/broker/internal/replay"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
	"github.com/warrenmq/warren/replicate/simulation"
)

// application is a broker without AMQP: the real store, replay and sweeper on
// every node, under a workload that writes as the engine does.
type application struct {
	t      testing.TB
	random *rand.Rand
	nodes  map[int]*node
	oracle oracle
	// proposed has the blocks of all epochs, by number and epoch.
	proposed map[[2]uint64]*block

	slots, blockBytes int
	stepBytes         int64
	// bursts is how many more times a lane may get pages of messages at once.
	bursts int
	mix    []func(*active)

	stage       stage
	lastContent uint32
	// lossy is set once a node has been told that a block is lost.
	lossy bool
	tally tally
}

// tally shows that the runs get to what they are meant to test.
type tally struct{ messages, trims, checks, losses int }

type stage int

const (
	working  stage = iota
	resting        // the clients are still, but their uploads are open
	draining       // all is consumed
)

func newApplication(t testing.TB, seed uint64) *application {
	random := rand.New(rand.NewPCG(seed, 1))
	a := &application{
		t: t, random: random, nodes: map[int]*node{}, proposed: map[[2]uint64]*block{}, mix: drawMix(random),
		slots: pick(random, []int{4, 32, 128}), blockBytes: pick(random, []int{100, 400, 2000}), stepBytes: pick(random, []int64{200, 1000, 4000}),
	}
	if a.oneIn(24) {
		a.bursts, a.blockBytes, a.stepBytes = 2, 4000, 8000
	}
	t.Cleanup(func() {
		for _, n := range a.nodes {
			n.deactivate()
		}
	})
	return a
}

func (a *application) oneIn(n int) bool { return a.random.IntN(n) == 0 }

// node is one process, and the shelf that outlives it.
type node struct {
	*application
	simulation.Volume
	number int
	shelf  *shelf
	replay replay.Replay
	active *active
	cursor cursor
	// checked is the last store that was compared with the oracle, and checkedBase its base then.
	checked     *store.Store
	checkedBase replicate.Base
}

func (a *application) Start(number int, v simulation.Volume) {
	n := &node{application: a, Volume: v, number: number, shelf: newShelf()}
	if old := a.nodes[number]; old != nil {
		old.deactivate()
		n.shelf, n.cursor = old.shelf, old.cursor
		n.Note("its checkpoint is %s", n.shelf.crash(a.random))
	}
	n.replay = replay.Replay{Volume: n, Shelf: n.shelf, Slots: a.slots, Log: slog.New(slog.DiscardHandler)}
	a.nodes[number] = n
}

func (a *application) Commit(number, epoch uint64, payload []byte) {
	b := a.proposed[[2]uint64{number, epoch}]
	if b == nil {
		b = &block{}
	}
	if !bytes.Equal(payload, b.payload) || number != uint64(len(a.oracle.blocks))+1 {
		a.t.Fatalf("block %d of epoch %d is not what was proposed to follow block %d", number, epoch, len(a.oracle.blocks))
	}
	a.oracle.commit(b)
	a.tally.losses += len(b.losses)
	if b.trimsBelow > 0 {
		a.tally.trims++
	}
}

func (a *application) Turn(number int) {
	n := a.nodes[number]
	end, committed, serving := n.Progress()
	if n.active != nil && n.active.epoch != serving {
		n.deactivate()
	}
	switch {
	case n.active != nil:
		n.active.turn()
	case serving == 0 && a.stage == working && a.oneIn(2):
	case n.follow(committed) && serving != 0 && committed == end:
		n.activate(serving)
	}
}

// Read and Lost notice when blocks start to be lost.
func (n *node) Read(number uint64) ([]byte, error) {
	payload, err := n.Volume.Read(number)
	n.lossy = n.lossy || errors.Is(err, replicate.ErrLost)
	return payload, err
}

func (n *node) Lost() []replicate.Range {
	lost := n.Volume.Lost()
	n.lossy = n.lossy || len(lost) > 0
	return lost
}

// countdown is a context that ends after it has been asked so many times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

// follow may stop anywhere, so that crashes and checkpoints come in mid-gather too.
func (n *node) follow(committed uint64) (caughtUp bool) {
	err := n.replay.Through(&countdown{context.Background(), 2 << n.random.IntN(7)}, committed)
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, replicate.ErrDamaged) {
		n.fail("cannot replay: %v", err)
	}
	n.tend()
	s := n.replay.Store()
	return err == nil && s != nil && s.Err() == nil && s.Applied >= n.Base().Anchor
}

// tend saves and checks the store now and then: checking at each turn would keep every page in memory.
func (n *node) tend() {
	if n.oneIn(8) {
		n.replay.Save()
	}
	if n.stage == working && n.oneIn(400) {
		n.shelf.harm(n.random)
	}
	if s := n.replay.Store(); s != nil && (s != n.checked || s.Base != n.checkedBase || n.oneIn(32)) {
		n.check(&n.oracle)
	}
}

func (n *node) fail(format string, args ...any) {
	n.t.Helper()
	state := "no store"
	if s := n.replay.Store(); s != nil {
		state = fmt.Sprintf("block %d, base %v", s.Applied, s.Base)
	}
	n.t.Fatalf("%c (%s) %s", 'a'+n.number, state, fmt.Sprintf(format, args...))
}

// Finish wants the sweeper to come to rest and every copy to be whole: first with the queues as they are, then empty.
func (a *application) Finish() (awaited string) {
	// With smaller steps the blocks' headers alone are worth a sweep, for ever.
	a.stage, a.stepBytes, a.blockBytes = max(a.stage, resting), max(a.stepBytes, 2000), max(a.blockBytes, 1000)
	var leader *active
	for number := range len(a.nodes) {
		n := a.nodes[number]
		if s := n.replay.Store(); s == nil || s.Err() != nil || s.Applied < uint64(len(a.oracle.blocks)) {
			return fmt.Sprintf("%c to replay the log", 'a'+number)
		}
		if _, _, serving := n.Progress(); n.active != nil && n.active.epoch == serving {
			leader = n.active
		}
	}
	if leader == nil {
		return "an active"
	}
	if !leader.idle {
		return "the sweeper to come to rest"
	}
	for number := range len(a.nodes) {
		if n := a.nodes[number]; !n.check(n) {
			return fmt.Sprintf("%c to read its messages", 'a'+number)
		}
	}
	if !leader.checkLosses() {
		return "the lost messages to be named"
	}
	leader.checkOwnView()
	leader.checkSpace()
	if a.stage == draining && leader.store.LiveBytes() == 0 {
		return ""
	}
	a.stage = draining
	leader.drain()
	return "the queues to drain"
}

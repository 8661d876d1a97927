package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warrenmq/warren/broker/internal/plan"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
	"github.com/warrenmq/warren/replicate/simulation"
)

const (
	storySteps = 400
	maxNodes   = 7
	// A healed cluster must be at rest after settlingRounds, and stay so for restingRounds.
	settlingRounds, restingRounds = 40, 5
)

// TestSimulatedPlacement tells each story once for each of its decisions, with a crash after that one.
func TestSimulatedPlacement(t *testing.T) {
	simulation.Seeds(t, 200, func(t *testing.T, seed uint64) {
		for fuse := 1; ; fuse++ {
			w := newWorld(t, seed, fuse)
			for step := 0; step < storySteps && (w.decisions < fuse || !w.oneIn(30)); step++ {
				w.step()
				w.check()
			}
			if w.heal(); w.decisions < fuse {
				return
			}
		}
	})
}

func newWorld(t *testing.T, seed uint64, fuse int) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 1)), fuse: fuse, lives: map[uint64]store.Life{}}
	for range 2 + w.random.IntN(4) {
		w.join()
	}
	w.home = replicate.Record{Epoch: 1, Primary: w.nodes[0].Member}
	w.tendHome()
	w.changePolicy()
	for _, n := range w.nodes {
		w.learn(n)
	}
	if w.wish.Mode != "" && w.oneIn(2) {
		founded, _ := w.survey().Found(w.wish, w.someNode().Node)
		founded.Volume = store.VolumeID(w.unique())
		w.commit(founded)
	}
	return w
}

func (w *world) someNode() *node {
	nodes := w.find(func(*node) bool { return true })
	return nodes[w.random.IntN(len(nodes))]
}

func (w *world) step() {
	switch n, choice := w.someNode(), w.random.IntN(32); {
	case choice < 9:
		w.learn(n)
	case choice < 14:
		w.lead(n)
		w.lead(w.holder(w.account.Record.Primary))
	case choice < 20:
		w.steer()
	case choice < 23:
		w.landSwap()
	case choice < 26:
		w.tendHome()
	case choice < 28:
		n.heard = n.up()
	case choice < 29:
		w.start(n)
	default:
		w.disturb(n)
	}
}

func (w *world) disturb(n *node) {
	switch w.random.IntN(16) {
	case 0, 1, 2:
		w.changePolicy()
	case 3, 4:
		w.crash(n)
	case 5:
		w.note("%s is taken for down", n.Node)
		n.heard = n.Member == w.home.Primary
	case 6:
		w.note("%s is told to stop", n.Node)
		n.stopping = true
	case 7:
		n.standby = !n.standby
		w.note("%s is on standby: %t", n.Node, n.standby)
	case 8:
		w.join()
	case 9:
		if !n.up() && n.Member != w.home.Primary {
			w.replace(n)
		}
	case 10:
		w.maintenance, w.minCopies = w.oneIn(3), max(0, w.random.IntN(8)-4)
		w.note("maintenance is %t, and min_copies %d", w.maintenance, w.minCopies)
	case 11:
		if w.oneIn(3) && n.up() {
			w.forceHome(n)
		}
	default:
		w.operate(n)
	}
}

// operate is one of the operator's commands for a queue.
func (w *world) operate(n *node) {
	c, m := w.survey(), w.account
	if !w.homeServes() || !w.mirrored() || m.Stage == store.Filling || c.Node(n.Node).Presence != plan.Up {
		return
	}
	possible := true
	switch choice := w.random.IntN(4); {
	case m.Life == 0 && choice < 2:
		m = c.Force(m, n.Node, "an operator asked")
	case choice < 2:
		m.Wanted, possible = n.Node, w.wish.Mode != "" && w.wish.Allows(n.Node)
	case choice < 3:
		m, possible = c.CancelSync(m, w.wish)
	default:
		m.Holders, m.Waiting, m.Cancelled = slices.Concat(m.Holders, m.Waiting), nil, false
	}
	if possible {
		w.commit(m)
	}
}

func (w *world) changePolicy() {
	w.wish = plan.Wish{
		Mode: []string{"", "all", "exactly", "exactly", "nodes", "nodes"}[w.random.IntN(6)], Count: 1 + w.random.IntN(4),
		Manual: w.oneIn(2), ForceOnFailure: w.oneIn(4), ForceOnShutdown: w.oneIn(4), Locator: []string{"", "random", "min-masters"}[w.random.IntN(3)],
	}
	for range 1 + w.random.IntN(3) {
		w.wish.Nodes = append(w.wish.Nodes, fmt.Sprint("n", w.random.IntN(len(w.nodes)+1)))
	}
	w.note("the policy is %+v", w.wish)
}

func (w *world) join() {
	if len(w.nodes) < maxNodes {
		n := &node{Member: replicate.Member{Node: fmt.Sprint("n", len(w.nodes)), Disk: "first"}}
		w.nodes = append(w.nodes, n)
		w.start(n)
	}
}

func (w *world) start(n *node) {
	if n.up() {
		return
	}
	w.note("%s starts", n.Node)
	if n.life, n.heard, n.stopping = store.Life(w.unique()), true, false; n.Member == w.home.Primary {
		w.home = w.home.TakenOver(n.Member, true)
		w.assumeHome()
	}
}

func (w *world) crash(n *node) {
	w.note("%s crashes", n.Node)
	n.life, n.attends, n.duty, n.term, n.led = 0, false, store.Mirrored{}, nil, 0
}

// crashSomeone prefers those that the last decision was about.
func (w *world) crashSomeone() {
	m := w.account
	name := []string{m.Record.Primary.Node, w.home.Primary.Node, m.Successor, m.Wanted}[w.random.IntN(4)]
	w.crash(append(w.find(func(n *node) bool { return n.Node == name }), w.someNode())[0])
}

// replace forgets a node, or gives it a blank disk.
func (w *world) replace(n *node) {
	n.forgotten, n.Disk, n.copy = w.oneIn(2), fmt.Sprint(w.unique()), nil
	w.note("%s loses its disk, and is forgotten: %t", n.Node, n.forgotten)
}

func (w *world) forceHome(n *node) {
	if old := w.holder(w.home.Primary); old != n {
		w.crash(old)
	}
	w.note("home is forced")
	w.home = w.home.Forced(n.Member)
	w.assumeHome()
}

// heal brings each node back or forgets it, and then wants the queue to reach its place and stay there.
func (w *world) heal() {
	w.note("all is healed")
	w.maintenance = false
	for _, n := range w.find(func(*node) bool { return true }) {
		if !n.up() && n.Member != w.home.Primary && w.oneIn(3) {
			w.replace(n)
		}
	}
	for round, rested := 0, 0; rested < restingRounds; round++ {
		before := w.decisions
		w.round()
		why := w.unmet()
		if rested++; w.decisions != before || why != "" {
			rested = 0
		}
		if rested == 0 && round > settlingRounds {
			w.fail("the queue does not come to rest under %+v: %s", w.wish, why)
		}
	}
	w.breakCopies()
}

func (w *world) round() {
	for _, n := range w.find(func(*node) bool { return true }) {
		n.stopping = false
		w.start(n)
		w.learn(n)
		w.lead(n)
		w.check()
	}
	w.tendHome()
	w.landSwap()
	w.steer()
	w.check()
	survivors := w.find(func(n *node) bool { return w.account.Record.InSync.Has(n.Member) })
	if c, n := w.survey(), w.someNode(); w.mirrored() && survivors == nil && w.homeServes() && c.Node(n.Node).Presence == plan.Up {
		w.commit(c.Force(w.account, n.Node, "no member is left"))
	}
}

// breakCopies wants the one member that can serve to be found.
func (w *world) breakCopies() {
	members := w.find(func(n *node) bool { return w.account.Record.InSync.Has(n.Member) })
	if len(members) < 2 || !w.wish.Allows(w.account.Record.Primary.Node) {
		return
	}
	decisions, sound := w.decisions, members[w.random.IntN(len(members))]
	for _, n := range members {
		n.copy.broken = n != sound
	}
	for turn := 0; w.account.Record.Primary != sound.Member; turn++ {
		if turn > len(members) {
			w.fail("%s alone can serve, and is never asked", sound.Node)
		}
		w.decisions = w.fuse // no crash follows these
		w.lead(w.holder(w.account.Record.Primary))
		for _, n := range members {
			w.learn(n)
		}
		w.check()
	}
	w.decisions = decisions
}

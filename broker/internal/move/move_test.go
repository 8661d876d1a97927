package move_test

import (
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/warrenmq/warren/broker/internal/move"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
	"github.com/warrenmq/warren/replicate/simulation"
)

// world stands in for the engines of a node that leads home and a queue's own volume.
type world struct {
	t      *testing.T
	random *rand.Rand
	// depth is about how many messages a lane has.
	depth, slots, blockBytes int
	stepBytes                int64

	// own is nil while the queue has no volume, and serving while it is sealed.
	home, own, serving *volume
	clients
	truth queue

	mover *task
	// stage is the mover's. fault is what a task has found wrong.
	stage string
	fault error
	tally tally
}

// tally shows that the runs get to what they are meant to test.
type tally struct {
	trims int
	// crashes are by the stage of the move.
	crashes map[string]int
}

var stages = []string{"copy", "settle", "finish", "complete", "switch"}

func newWorld(t *testing.T, seed uint64) *world {
	random := rand.New(rand.NewPCG(seed, 1))
	pick := func(from ...int) int { return from[random.IntN(len(from))] }
	w := &world{
		t: t, random: random, tally: tally{crashes: map[string]int{}},
		depth: pick(2, 4, 8), slots: pick(4, 32, 128), blockBytes: pick(1, 300, 1000), stepBytes: int64(pick(500, 2000)),
	}
	t.Cleanup(w.stopTasks)
	w.home = w.newVolume()
	w.home.put(store.AppendQueue(nil, neighbour), nil)
	for w.home.committed < w.home.end() {
		w.home.commit()
	}
	w.crash()
	if w.oneIn(16) { // a backlog fills batches, and pages of the index
		w.depth, w.blockBytes, w.stepBytes = 600, 2000, 8000
		for range 700 {
			w.publish(w.home, 0, 3)
		}
	}
	return w
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) stopTasks() {
	w.mover.stop()
	w.home.sweeping.stop()
	if w.own != nil {
		w.own.sweeping.stop()
	}
}

// turn lets all but the mover do a little.
func (w *world) turn() {
	for range w.random.IntN(1 << w.random.IntN(6)) {
		v := w.home
		if w.own != nil && w.oneIn(2) {
			v = w.own
		}
		switch choice := w.random.IntN(8); {
		case choice < 2:
			w.work()
		case choice < 4:
			v.commit()
		case v == w.home || v == w.serving:
			v.sweep()
		}
	}
	if w.fault != nil {
		w.t.Fatal(w.fault)
	}
}

// crash goes on as home's next primary would.
func (w *world) crash() {
	w.stopTasks()
	w.home.crash()
	if _, mirrored := w.home.store().Mirrored[definition.ID]; mirrored {
		w.own.crash()
		if w.serving = w.own; !w.home.store().Queues[definition.ID].Index.Blank() {
			w.home.put(store.AppendClear(nil, definition.ID), nil)
		}
	} else {
		w.own, w.serving = nil, w.home
	}
	for priority, l := range w.truth.lanes {
		w.next[priority] = max(l.end, store.FirstSeq(uint8(priority)))
	}
	w.nextNeighbour = w.home.store().Queues[neighbour.ID].Index.Lane(0).End()
	w.check("after a crash", w.serving)
}

func (w *world) check(when string, v *volume) {
	if err := w.truth.differs(v.store(), v); err != nil {
		w.t.Fatalf("%s: %v", when, err)
	}
	if err := w.truth.differs(v.replayed(nil).Store(), v); err != nil {
		w.t.Fatalf("%s, replayed from %v: %v", when, v.base, err)
	}
}

// move takes the queue to where it is not, in the engine's steps.
func (w *world) move() {
	from, to := w.serving, w.home
	if from == w.home {
		w.own = w.newVolume()
		to = w.own
	}
	c := move.Copy{Queue: definition.ID, Source: move.Source{Lock: end{from}, Store: from.store(), Blocks: end{from}}, Target: end{to}}
	settle := func(stage string, v *volume) {
		w.stage = stage
		for last := v.end(); v.committed < last; v.commit() {
			w.mover.giveWay()
		}
	}
	w.stage = "copy"
	if err := c.Bulk(); err != nil {
		w.fault = err
	}
	w.serving = nil
	settle("settle", from)
	w.stage = "finish"
	if err := c.Finish(); err != nil {
		w.fault = err
	}
	settle("complete", to)
	if to == w.home {
		w.home.put(store.AppendUnmirrored(nil, definition.ID), nil)
		w.serving = to
	} else {
		w.home.put(store.AppendMirrored(nil, store.Mirrored{Queue: definition.ID, Stage: store.Serving}), nil)
		w.home.put(store.AppendClear(nil, definition.ID), nil)
	}
	settle("switch", w.home)
	if w.serving = to; to == w.home {
		from.sweeping.stop()
		w.own = nil
	}
}

// end is a volume as the source or the target of a copy, which gives way wherever it might have to wait.
type end struct{ *volume }

func (e end) Lock()   { e.mover.giveWay() }
func (e end) Unlock() {}

func (e end) Read(number uint64) ([]byte, error) {
	e.mover.giveWay()
	return e.volume.Read(number)
}

func (e end) Append(entry, tail []byte) (uint64, error) {
	e.mover.giveWay()
	return e.put(entry, tail), nil
}

func (e end) Hold() func() {
	held := &replicate.Range{From: e.committed + 1, Through: math.MaxUint64}
	e.holds = append(e.holds, held)
	return func() { held.Through = e.end() }
}

// moveThroughCrashes crashes the first try after no step, and each of the others a little later than the last.
func (w *world) moveThroughCrashes() {
	for wasHome, fuse := w.serving == w.home, 0; wasHome == (w.serving == w.home); fuse += 1 + fuse*w.depth/1000 {
		w.mover, w.stage = newTask(w.move), stages[0]
		running := true
		for step := 0; running && step < fuse; step++ {
			running = w.mover.resume()
			w.turn()
		}
		if running {
			w.tally.crashes[w.stage]++
			w.crash()
		}
	}
	w.check("after a move", w.serving)
}

func TestSimulatedMoves(t *testing.T) {
	var mu sync.Mutex
	sum, runs := tally{crashes: map[string]int{}}, 0
	simulation.Seeds(t, 24, func(t *testing.T, seed uint64) {
		w := newWorld(t, seed)
		for range 4 {
			for range 40 {
				w.turn()
			}
			w.moveThroughCrashes()
		}
		mu.Lock()
		defer mu.Unlock()
		runs, sum.trims = runs+1, sum.trims+w.tally.trims
		for stage, n := range w.tally.crashes {
			sum.crashes[stage] += n
		}
	})
	t.Logf("%d runs had %+v", runs, sum)
	for _, stage := range stages {
		if runs >= 20 && (sum.crashes[stage] < runs/4 || sum.trims < 10*runs) {
			t.Errorf("too little has happened to test the stage %q", stage)
		}
	}
}

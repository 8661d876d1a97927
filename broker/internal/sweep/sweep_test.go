package sweep_test

import (
	"bytes"
	"slices"
	"sync"
	"testing"

	"github.com/warrenmq/warren/replicate/simulation"
)

// simulate fails if the runs have not done enough to show anything.
func simulate(t *testing.T, seeds uint64, lossy bool, run func(*testing.T, uint64, simulation.Application)) {
	var mu sync.Mutex
	var sum tally
	runs := 0
	simulation.Seeds(t, seeds, func(t *testing.T, seed uint64) {
		a := newApplication(t, seed)
		run(t, seed, a)
		mu.Lock()
		defer mu.Unlock()
		runs++
		sum = tally{sum.messages + a.tally.messages, sum.trims + a.tally.trims, sum.checks + a.tally.checks, sum.losses + a.tally.losses}
	})
	t.Logf("%d runs had %+v", runs, sum)
	if runs >= 50 && (sum.messages < 20*runs || sum.trims < 2*runs || sum.checks < 10*runs || lossy && sum.losses < runs/10) {
		t.Error("too little has happened to test anything")
	}
}

func TestSimulatedCluster(t *testing.T) {
	simulate(t, 2000, false, func(t *testing.T, seed uint64, a simulation.Application) { simulation.Run(t, seed, a) })
}

func TestASeedAlwaysGivesTheSameRun(t *testing.T) {
	simulation.Seeds(t, 40, func(t *testing.T, seed uint64) {
		var runs [2]*application
		for i := range runs {
			runs[i] = newApplication(t, seed)
			simulation.Run(t, seed, runs[i])
		}
		samePayload := func(a, b *block) bool { return bytes.Equal(a.payload, b.payload) }
		if !slices.EqualFunc(runs[0].oracle.blocks, runs[1].oracle.blocks, samePayload) || runs[0].random.Uint64() != runs[1].random.Uint64() {
			t.Error("two runs differ")
		}
	})
}

func TestSimulatedStore(t *testing.T) {
	simulate(t, 200, false, func(t *testing.T, seed uint64, a simulation.Application) { runInMemory(t, seed, a, false) })
}

func TestSimulatedStoreWithLostBlocks(t *testing.T) {
	simulate(t, 200, true, func(t *testing.T, seed uint64, a simulation.Application) { runInMemory(t, seed, a, true) })
}

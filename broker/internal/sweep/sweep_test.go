package sweep_test

import (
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

func TestSimulatedStore(t *testing.T) {
	simulate(t, 200, false, func(t *testing.T, seed uint64, a simulation.Application) { runInMemory(t, seed, a, false) })
}

func TestSimulatedStoreWithLostBlocks(t *testing.T) {
	simulate(t, 200, true, func(t *testing.T, seed uint64, a simulation.Application) { runInMemory(t, seed, a, true) })
}

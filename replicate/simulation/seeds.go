package simulation

import (
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
)

// gcPercent is high because a run keeps so little that the collector would never rest.
const gcPercent = 1000

// Seeds runs a subtest for each seed below count, on all cores, until one fails.
// WARREN_SEEDS sets another count, and WARREN_SEED picks a single seed.
func Seeds(t *testing.T, count uint64, run func(t *testing.T, seed uint64)) {
	t.Helper()
	var next atomic.Uint64
	end := min(count, mostSeeds)
	if n, set := setting(t, "WARREN_SEEDS"); set {
		end = n
	}
	if seed, set := setting(t, "WARREN_SEED"); set {
		next.Store(seed)
		end = seed + 1
	}
	defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := next.Add(1) - 1; seed < end && !t.Failed(); seed = next.Add(1) - 1 {
				runSeed(t, seed, run)
			}
		})
	}
	workers.Wait()
}

func runSeed(parent *testing.T, seed uint64, run func(*testing.T, uint64)) {
	parent.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
		ended := false
		t.Cleanup(func() {
			if t.Failed() || !ended {
				t.Logf("seed %d has failed. In this package, repeat it with: WARREN_SEED=%[1]d go test -run '^%s$'", seed, parent.Name())
			}
		})
		run(t, seed)
		ended = true
	})
}

func setting(t *testing.T, name string) (n uint64, set bool) {
	t.Helper()
	if os.Getenv(name) == "" {
		return 0, false
	}
	n, err := strconv.ParseUint(os.Getenv(name), 10, 64)
	if err != nil {
		t.Fatalf("%s must be a whole number: %v", name, err)
	}
	return n, true
}

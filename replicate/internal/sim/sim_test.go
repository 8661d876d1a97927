package sim_test

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/sim"
	"github.com/warrenmq/warren/replicate/simulation"
)

func TestSimulatedProtocol(t *testing.T) {
	var committed, runs atomic.Uint64
	simulation.Seeds(t, 2400, func(t *testing.T, seed uint64) {
		committed.Add(runScenario(t, seed).Committed())
		runs.Add(1)
	})
	t.Logf("%d blocks were committed in %d runs", committed.Load(), runs.Load())
	if runs.Load() >= 50 && committed.Load() < 15*runs.Load() {
		t.Error("the faults leave too little time for work to test anything")
	}
}

func TestASeedAlwaysGivesTheSameRun(t *testing.T) {
	simulation.Seeds(t, 42, func(t *testing.T, seed uint64) {
		if !slices.Equal(runScenario(t, seed).Notes(), runScenario(t, seed).Notes()) {
			t.Error("two runs differ")
		}
	})
}

func runScenario(t *testing.T, seed uint64) *sim.Cluster {
	c := sim.NewVaried(t, seed)
	c.RunScenario(slices.Concat(sim.Scenarios, sim.HarshScenarios))
	return c
}

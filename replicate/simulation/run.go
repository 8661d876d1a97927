package simulation

import (
	"testing"

	"github.com/warrenmq/warren/replicate/internal/sim"
)

// Run has an application live through crashes, power cuts, partitions, slow
// disks and late swaps, and through one kind of harm to the disks. Then it ends
// the faults, and fails the test unless the cluster heals and the application finishes.
func Run(t testing.TB, seed uint64, app Application) {
	c := sim.NewVaried(t, seed)
	c.App = adapter{app}
	c.RunScenario(sim.Scenarios)
	c.AwaitAll(app.Finish)
}

type adapter struct{ Application }

func (a adapter) Start(node int, v sim.Volume) { a.Application.Start(node, v) }

package sim

import (
	"testing"
	"time"
)

const phaseTicks = 100

// NewVaried returns a cluster whose size and settings depend on the seed too.
func NewVaried(t testing.TB, seed uint64) *Cluster {
	c := New(t, seed, []int{2, 3, 3, 5}[seed%4])
	c.RestartWait = time.Second
	c.ResyncBytesPerSecond = pick(c.random, []int64{1 << 10, 1 << 13, 1 << 20})
	if seed%3 == 2 { // as for a mirrored queue
		c.MayRest, c.SharesRates, c.resyncWindowBytes = true, true, pick(c.random, []int64{0, 1, 1 << 10})
	}
	return c
}

// Scenario is a run of work and faults.
type Scenario struct {
	name string
	run  func(*Cluster)
}

// RunScenario runs one of the scenarios, and then heals the cluster if that can be done.
func (c *Cluster) RunScenario(scenarios []Scenario) {
	scenario := pick(c.random, scenarios)
	c.note("the scenario is %s", scenario.name)
	if scenario.run(c); !c.oracle.unrecoverable {
		c.Heal()
	}
}

// Scenarios never take back a block that was committed.
var Scenarios = []Scenario{
	{"Faults", func(c *Cluster) {
		for range 3 {
			c.churn(phaseTicks)
		}
	}},
	{"BlankDisk", func(c *Cluster) {
		c.churn(phaseTicks)
		c.replaceSomeDisk()
		c.churn(phaseTicks)
	}},
	{"RolledBackDisk", func(c *Cluster) {
		c.dependOnNoOneDisk()
		c.churn(phaseTicks / 2)
		rollBack := c.planRollback()
		c.churn(phaseTicks)
		rollBack()
		c.churn(phaseTicks)
	}},
	{"RottingBlocks", func(c *Cluster) {
		c.ScrubInterval = 3 * time.Second
		for range 3 {
			c.churn(phaseTicks, c.rotSomeBlock, c.rotSomeBlock)
		}
	}},
	{"OneBadDisk", func(c *Cluster) {
		c.dependOnNoOneDisk()
		c.ScrubInterval = 3 * time.Second
		for range 3 {
			c.churn(phaseTicks, func(*Node) { c.Nodes[0].harm() })
		}
	}},
}

// HarshScenarios may take one back, or write blocks themselves, so they are not for a [Application].
var HarshScenarios = []Scenario{
	{"StaleTail", func(c *Cluster) {
		c.dependOnNoOneDisk()
		c.churn(phaseTicks / 2)
		c.Heal()
		c.bringBackAStaleTail()
		c.churn(phaseTicks / 2)
	}},
	{"LastingFault", func(c *Cluster) {
		c.churn(phaseTicks)
		c.Heal()
		c.outliveAReplica()
	}},
	{"UnawaitedRollback", func(c *Cluster) {
		c.fewestCopies, c.RestartWait = 1, 0
		rollBack := c.planRollback()
		c.churn(phaseTicks)
		c.oracle.unrecoverable = true
		for range 4 {
			rollBack()
			rollBack = c.planRollback()
			c.churn(phaseTicks / 2)
		}
	}},
	{"Forcing", func(c *Cluster) {
		for range 4 {
			c.churn(phaseTicks / 2)
			c.forceSomeNode()
		}
		c.churn(phaseTicks / 2)
	}},
	{"ForcingAmongRottingBlocks", func(c *Cluster) {
		c.ScrubInterval = 3 * time.Second
		for range 2 {
			c.churn(phaseTicks, c.rotSomeBlock)
			c.forceSomeNode()
		}
		c.churn(phaseTicks/2, c.rotSomeBlock)
	}},
}

// A loss is made good only if there is another member, and it is waited for.
func (c *Cluster) dependOnNoOneDisk() {
	c.Store.Record.MinCopies = max(2, c.Store.Record.MinCopies)
	c.fewestCopies, c.RestartWait = 2, time.Hour
}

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
		c.MayRest, c.SharesRates, c.ResyncWindowBytes = true, true, pick(c.random, []int64{0, 1, 1 << 10})
	}
	return c
}

// Story is a run of work and faults.
type Story struct {
	name string
	run  func(*Cluster)
}

// Tell runs one of the stories, and then heals the cluster if that can be done.
func (c *Cluster) Tell(stories []Story) {
	story := pick(c.random, stories)
	c.note("the story is %s", story.name)
	if story.run(c); !c.truth.void {
		c.Heal()
	}
}

// Stories never take back a block that was committed.
var Stories = []Story{
	{"Faults", func(c *Cluster) {
		for range 3 {
			c.Churn(phaseTicks)
		}
	}},
	{"BlankDisk", func(c *Cluster) {
		c.Churn(phaseTicks)
		c.ReplaceSomeDisk()
		c.Churn(phaseTicks)
	}},
	{"RolledBackDisk", func(c *Cluster) {
		c.dependOnNoOneDisk()
		c.Churn(phaseTicks / 2)
		rollBack := c.PlanRollback()
		c.Churn(phaseTicks)
		rollBack()
		c.Churn(phaseTicks)
	}},
	{"RottingBlocks", func(c *Cluster) {
		c.ScrubInterval = 3 * time.Second
		for range 3 {
			c.Churn(phaseTicks, c.RotSomeBlock, c.RotSomeBlock)
		}
	}},
	{"OneBadDisk", func(c *Cluster) {
		c.dependOnNoOneDisk()
		c.ScrubInterval = 3 * time.Second
		for range 3 {
			c.Churn(phaseTicks, func(*Node) { c.Nodes[0].Harm() })
		}
	}},
}

// HarshStories may, or write by themselves, so they are not for a [Guest].
var HarshStories = []Story{
	{"StaleTail", func(c *Cluster) {
		c.dependOnNoOneDisk()
		c.Churn(phaseTicks / 2)
		c.Heal()
		c.bringBackAStaleTail()
		c.Churn(phaseTicks / 2)
	}},
	{"LastingFault", func(c *Cluster) {
		c.Churn(phaseTicks)
		c.Heal()
		c.outliveAReplica()
	}},
	{"UnawaitedRollback", func(c *Cluster) {
		c.FewestCopies, c.RestartWait = 1, 0
		rollBack := c.PlanRollback()
		c.Churn(phaseTicks)
		c.truth.void = true
		for range 4 {
			rollBack()
			rollBack = c.PlanRollback()
			c.Churn(phaseTicks / 2)
		}
	}},
	{"Forcing", func(c *Cluster) {
		for range 4 {
			c.Churn(phaseTicks / 2)
			c.ForceSomeNode()
		}
		c.Churn(phaseTicks / 2)
	}},
	{"ForcingAmongRottingBlocks", func(c *Cluster) {
		c.ScrubInterval = 3 * time.Second
		for range 2 {
			c.Churn(phaseTicks, c.RotSomeBlock)
			c.ForceSomeNode()
		}
		c.Churn(phaseTicks/2, c.RotSomeBlock)
	}},
}

// A loss is made good only if there is another member, and it is waited for.
func (c *Cluster) dependOnNoOneDisk() {
	c.Store.Record.MinCopies = max(2, c.Store.Record.MinCopies)
	c.FewestCopies, c.RestartWait = 2, time.Hour
}

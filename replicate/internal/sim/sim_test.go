package sim_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/warrenmq/warren/replicate/internal/sim"
)

var seeds = flag.Uint64("seeds", 80, "how many seeds each simulation tries")

const phaseTicks = 100

func simulate(t *testing.T, story func(*sim.Cluster)) {
	var committed, runs uint64
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c := sim.New(t, seed, []int{2, 3, 3, 5}[seed%4])
			c.RestartWait = time.Second
			c.ResyncBytesPerSecond = []int64{1 << 10, 1 << 13, 1 << 20}[seed%3]
			story(c)
			committed, runs = committed+c.Committed(), runs+1
			c.Heal()
		})
	}
	t.Logf("%d blocks were committed under faults in %d runs", committed, runs)
	if runs > 10 && committed < 10*runs {
		t.Error("the faults leave too little time for work to test anything")
	}
}

func TestFaults(t *testing.T) {
	simulate(t, func(c *sim.Cluster) {
		for range 3 {
			c.Churn(phaseTicks)
		}
	})
}

func TestFaultsAndABlankDisk(t *testing.T) {
	simulate(t, func(c *sim.Cluster) {
		c.Churn(phaseTicks)
		c.ReplaceSomeDisk()
		c.Churn(phaseTicks)
	})
}

// A loss is made good only if there is another member, and it is waited for.
func dependOnNoOneDisk(c *sim.Cluster) {
	c.Store.Record.MinCopies = max(2, c.Store.Record.MinCopies)
	c.FewestCopies, c.RestartWait = 2, time.Hour
}

func TestFaultsAndARolledBackDisk(t *testing.T) {
	simulate(t, func(c *sim.Cluster) {
		dependOnNoOneDisk(c)
		c.Churn(phaseTicks / 2)
		rollBack := c.PlanRollback()
		c.Churn(phaseTicks)
		rollBack()
		c.Churn(phaseTicks)
	})
}

func TestFaultsAndForcing(t *testing.T) {
	simulate(t, func(c *sim.Cluster) {
		for range 4 {
			c.Churn(phaseTicks / 2)
			c.ForceSomeNode()
		}
		c.Churn(phaseTicks / 2)
	})
}

func TestFaultsAndRottingBlocks(t *testing.T) {
	simulate(t, func(c *sim.Cluster) {
		c.ScrubInterval = 3 * time.Second
		for range 3 {
			c.Churn(phaseTicks, c.RotSomeBlock, c.RotSomeBlock)
		}
	})
}

func TestFaultsAndOneBadDisk(t *testing.T) {
	simulate(t, func(c *sim.Cluster) {
		dependOnNoOneDisk(c)
		c.ScrubInterval = 3 * time.Second
		for range 3 {
			c.Churn(phaseTicks, func(*sim.Node) { c.Nodes[0].Harm() })
		}
	})
}

func TestForcingAmongRottingBlocks(t *testing.T) {
	simulate(t, func(c *sim.Cluster) {
		c.ScrubInterval = 3 * time.Second
		for range 2 {
			c.Churn(phaseTicks, c.RotSomeBlock)
			c.ForceSomeNode()
		}
		c.Churn(phaseTicks/2, c.RotSomeBlock)
	})
}

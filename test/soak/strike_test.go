package soak

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/test/internal/lab"
)

// strike is one episode: faults, perhaps beside an operator's change, and their mending.
func (c *campaign) strike(streams []stream) {
	switch roll := c.dice.IntN(20); {
	case roll == 0 && c.elder == nil:
		c.blackOut()
	case roll == 1:
		c.replaceDisk()
	case roll == 2:
		c.replaceMember()
	default:
		c.overlap(streams)
	}
	// The next strike may find the cluster still recovering.
	if c.dice.IntN(4) > 0 {
		c.rest()
		flow(streams)
	}
}

func (c *campaign) overlap(streams []stream) {
	wasAtRest := c.unrest() == nil
	victims := c.victims(1 + c.dice.IntN(2))
	finishChange, changing := func() {}, c.dice.IntN(3) == 0
	if changing {
		finishChange = c.beginChange(pick(c.dice, c.Others(victims...)))
	}

	var mends []func()
	for _, victim := range victims {
		c.linger(700 * time.Millisecond)
		mends = append(mends, c.inflict(victim))
	}
	if wasAtRest && !changing && len(victims) == 1 {
		flow(slices.DeleteFunc(slices.Clone(streams), stream.mayWaitForANode))
	}
	c.linger(3 * time.Second)
	c.dice.Shuffle(len(mends), func(i, j int) { mends[i], mends[j] = mends[j], mends[i] })
	for _, mend := range mends {
		mend()
		c.linger(500 * time.Millisecond)
	}
	finishChange()
}

// victims has the active first, half of the time.
func (c *campaign) victims(count int) []*lab.Node {
	nodes := slices.Clone(c.Nodes)
	c.dice.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	if aimed := c.dice.IntN(2) == 0; aimed {
		status, _ := nodes[0].Status() // one that is starting does not answer, and then chance decides
		if i := slices.IndexFunc(nodes, func(n *lab.Node) bool { return n.Name == status.Active }); i >= 0 {
			nodes[0], nodes[i] = nodes[i], nodes[0]
		}
	}
	return nodes[:count]
}

func (c *campaign) inflict(victim *lab.Node) (mend func()) {
	f := pick(c.dice, faults)
	for f.endsProcess && victim == c.elder {
		f = pick(c.dice, faults)
	}
	c.faults++
	c.t.Logf("%s fault %d: %s %s", time.Now().Format(time.TimeOnly), c.faults, f.name, victim.Name)
	return f.strike(c, victim)
}

// linger lets a fault last for a random time. Nothing is awaited.
func (c *campaign) linger(atMost time.Duration) {
	time.Sleep(time.Duration(c.dice.Int64N(int64(atMost))))
}

func (c *campaign) blackOut() {
	c.faults++
	c.t.Logf("fault %d: power off every node", c.faults)
	lab.PowerOffAll(c.Nodes...)
	for _, i := range c.dice.Perm(len(c.Nodes)) {
		c.Nodes[i].Start()
		c.linger(time.Second)
	}
}

// replaceDisk has a resting cluster to itself, since no cluster outlives the loss of all its complete copies.
func (c *campaign) replaceDisk() {
	victim := pick(c.dice, c.Others(c.elder))
	c.rest()
	c.faults++
	c.t.Logf("fault %d: replace the disk of %s", c.faults, victim.Name)
	victim.PowerOff()
	victim.Wipe()
	c.linger(3 * time.Second)
	victim.Start()
	c.rest()
}

package broker_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var chaosSeeds = flag.Uint64("chaos-seeds", 1, "how many seeds TestNothingIsLostInChaos runs")

// chaos is a cluster under load, to which things happen.
type chaos struct {
	*cluster
	*audience
	wiring
	random *rand.Rand
}

func TestNothingIsLostInChaos(t *testing.T) {
	const faults = 10
	for seed := range *chaosSeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			c := &chaos{random: rand.New(rand.NewPCG(seed, 0))}
			c.cluster = startActiveActive(t, 3, traits{cramped: true, silence: 300 * time.Millisecond, tune: c.tune})
			c.mirror(everywhere)
			c.audience = gather(c.cluster)
			kinds := []func(){c.breakStreams, c.crashOne, c.moveMaster, c.moveHomeAndBack, c.isolateOne}
			for _, i := range c.random.Perm(faults) {
				kinds[i%len(kinds)]()
				c.flows()
			}
			for _, queue := range mirroredInChaos { // a move might deliver some of what is kept twice
				c.awaitPlace(queue, "", "n1", "n2", "n3")
			}
			c.audit()
		})
	}
}

func (c *chaos) anyMember() *member { return c.members[c.random.IntN(len(c.members))] }

func (c *chaos) breakStreams() {
	for range 4 {
		pair := c.random.Perm(len(c.members))
		from, to := c.members[pair[0]], c.members[pair[1]]
		c.cluster.t.Logf("the streams from %s to %s break", from.self.Node, to.self.Node)
		tell := c.sever(from, to)
		if c.random.IntN(2) == 0 {
			c.flows()
		}
		tell()
	}
}

func (c *chaos) crashOne() { c.crashAndRevive(c.anyMember()) }

func (c *chaos) crashAndRevive(m *member) {
	c.cluster.t.Logf("%s crashes, while %s is active", m.self.Node, c.leader().self.Node)
	c.fail(m)
	c.leave(m)
	c.flows()
	m.revive()
	c.arrive(m)
}

// moveMaster may be refused, if the queue is on its way from or to home.
func (c *chaos) moveMaster() {
	queue, to := mirroredInChaos[c.random.IntN(len(mirroredInChaos))], c.anyMember().self.Node
	err := c.mirroring().MoveQueue(c.cluster.t.Context(), "/", queue, to, false)
	c.cluster.t.Logf("%s is to move to %s: %v", queue, to, err)
}

// moveHomeAndBack leaves the way back to meet the next fault.
func (c *chaos) moveHomeAndBack() {
	c.cluster.t.Log("the queues go home")
	c.unmirror()
	eventually(c.cluster.t, "a queue is on home", func() bool {
		return slices.ContainsFunc(mirroredInChaos, func(queue string) bool { return !c.queue(queue).Mirrored })
	})
	c.flows()
	c.mirror(everywhere)
}

func (c *chaos) isolateOne() {
	m := c.anyMember()
	for m == c.leader() {
		m = c.anyMember()
	}
	c.cluster.t.Logf("%s is isolated", m.self.Node)
	m.isolate()
	c.flows()
	m.rejoin()
	if c.random.IntN(2) == 0 {
		c.crashAndRevive(c.anyMember())
	}
	c.listen(m) // its exclusive queue may have been given up
}

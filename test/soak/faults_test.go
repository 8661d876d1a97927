package soak

import (
	"syscall"
	"time"

	"github.com/warrenmq/warren/test/internal/lab"
)

// fault is something that happens to one node, or to its links.
type fault struct {
	name        string
	endsProcess bool
	strike      func(*campaign, *lab.Node) (mend func())
}

var faults = []fault{
	{"kill", true, func(_ *campaign, n *lab.Node) func() { n.Kill(); return n.Start }},
	{"power off", true, func(_ *campaign, n *lab.Node) func() { n.PowerOff(); return n.Start }},
	{"terminate", true, (*campaign).terminate},
	{"freeze", false, func(_ *campaign, n *lab.Node) func() { n.Freeze(); return n.Thaw }},

	{"isolate", false, func(c *campaign, n *lab.Node) func() { n.Isolate(); return c.Heal }},
	{"cut one link of", false, func(c *campaign, n *lab.Node) func() { c.CutLink(n, pick(c.dice, c.Others(n))); return c.Heal }},
	{"split off a minority with", false, (*campaign).splitOff},
	{"mute", false, func(c *campaign, n *lab.Node) func() {
		for _, other := range c.someOthers(n) {
			c.CutOneWay(n.Host, other.Host)
		}
		return c.Heal
	}},
	{"deafen", false, func(c *campaign, n *lab.Node) func() {
		for _, other := range c.someOthers(n) {
			c.CutOneWay(other.Host, n.Host)
		}
		return c.Heal
	}},
	{"flap the links of", false, (*campaign).flap},

	{"fill the disk of", false, func(_ *campaign, n *lab.Node) func() { return n.FillDisk() }},
	{"stall the disk of", false, func(_ *campaign, n *lab.Node) func() { return n.HangDisk() }},
	{"fail the disk of", true, func(_ *campaign, n *lab.Node) func() {
		n.FailDisk()
		return func() { n.PowerOff(); n.Start() }
	}},
}

// terminate does not wait for the exit, so that the next fault may fall into the handover.
func (c *campaign) terminate(n *lab.Node) (mend func()) {
	c.eventually(n.Name+" to handle signals", func() error { _, err := n.Status(); return err })
	n.Signal(syscall.SIGTERM)
	return func() {
		if code := n.WaitExit(); code != 0 {
			c.t.Errorf("%s exited with status %d", n.Name, code)
		}
		n.Start()
	}
}

func (c *campaign) splitOff(n *lab.Node) (mend func()) {
	minority := []*lab.Node{n}
	for len(minority) < c.shape.bears {
		minority = append(minority, pick(c.dice, c.Others(minority...)))
	}
	for _, inside := range minority {
		for _, outside := range c.Others(minority...) {
			c.CutLink(inside, outside)
		}
	}
	return c.Heal
}

func (c *campaign) flap(n *lab.Node) (mend func()) {
	for range 2 + c.dice.IntN(4) {
		n.Isolate()
		c.linger(time.Second)
		c.Heal()
		c.linger(time.Second)
	}
	return func() {}
}

// someOthers is one of them or all.
func (c *campaign) someOthers(n *lab.Node) []*lab.Node {
	others := c.Others(n)
	return pick(c.dice, [][]*lab.Node{others, {pick(c.dice, others)}})
}

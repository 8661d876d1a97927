// Package sim runs real protocol machines and journals in a world of fake
// disks, links and record store, on one goroutine and from one seed.
//
// Whatever is on its way (a message, a write, a read, a swap or its answer) is
// a step that may be taken next. The seed picks the order, faults hold steps
// back, and the rules in check.go are checked after each. Start with
// scenarios.go, which lists what a seed may do to a cluster.
package sim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/replicate/internal/protocol"
)

const (
	tick = 50 * time.Millisecond
	// maxWait is how much simulated time a condition gets to come true.
	maxWait    = 2 * time.Minute
	shownNotes = 60
)

// Cluster is one volume on nodes named a, b, c and so on.
type Cluster struct {
	Nodes []*Node
	// Options apply to the nodes that are started from now on.
	protocol.Options
	resyncWindowBytes int64
	// fewestCopies is the lowest min_copies that churn wishes for.
	fewestCopies int
	Store        RecordStore
	// App, if any, is to be set before a node starts.
	App Application

	t       testing.TB
	random  *rand.Rand
	network network
	oracle  oracle
	notes   []string
	// healing has the application pause, which would only make the wait for a slow resync longer.
	healing bool
	steps   []func()
}

// New returns a founded cluster that has no primary yet, and whose nodes are down.
func New(t testing.TB, seed uint64, nodes int) *Cluster {
	c := &Cluster{
		Options: protocol.Options{
			Timing: protocol.Timing{Heartbeat: 2 * tick, Silence: 10 * tick, Stall: 40 * tick, RestartWait: 30 * time.Second},
			Copies: nodes, ResyncBytesPerSecond: 64 << 20, ScrubBytesPerSecond: 16 << 20,
		},
		fewestCopies: 1,
		oracle:       newOracle(),
		t:            t,
		random:       rand.New(rand.NewPCG(seed, 0)),
	}
	t.Cleanup(c.explain)
	c.network.blocked = map[[2]*Node]bool{}
	c.Store.Record.MinCopies = (nodes + 1) / 2
	for i := range nodes {
		n := &Node{c: c, number: i, Member: protocol.Member{Node: string(rune('a' + i))}}
		n.ReplaceDisk()
		c.Nodes = append(c.Nodes, n)
		c.Store.Record.InSync = append(c.Store.Record.InSync, n.Member)
	}
	return c
}

// step takes one of the steps that are possible, if there is one.
func (c *Cluster) step() bool {
	c.steps = c.steps[:0]
	offer := func(step func()) { c.steps = append(c.steps, step) }
	for _, n := range c.Nodes {
		n.offerSteps(offer)
	}
	c.network.offerSteps(offer)
	c.Store.offerSteps(offer)
	if len(c.steps) == 0 {
		return false
	}
	pick(c.random, c.steps)()
	c.checkMembers()
	return true
}

// Settle takes steps until none is left. No time passes.
func (c *Cluster) Settle() {
	for steps := 0; c.step(); steps++ {
		if steps == 100_000 {
			c.Fatalf("the cluster never comes to rest")
		}
	}
}

// Run lets time pass, on disks and links that take none unless they are held up.
func (c *Cluster) Run(d time.Duration) {
	for range d / tick {
		c.redial()
		for _, n := range c.Nodes {
			n.tick()
		}
		c.Settle()
	}
}

// Await runs until a condition holds.
func (c *Cluster) Await(what string, condition func() bool) {
	c.t.Helper()
	c.AwaitAll(func() string {
		if condition() {
			return ""
		}
		return what
	})
}

// AwaitAll runs for as long as something is awaited.
func (c *Cluster) AwaitAll(awaited func() string) {
	c.t.Helper()
	for waited, what := time.Duration(0), awaited(); what != ""; waited, what = waited+tick, awaited() {
		if waited >= maxWait {
			c.Fatalf("waited %s for %s", maxWait, what)
		}
		c.Run(tick)
	}
}

// Notes are the decisions and faults so far.
func (c *Cluster) Notes() []string { return c.notes }

// Noted counts the decisions and faults so far that mention text.
func (c *Cluster) Noted(text string) int { return strings.Count(strings.Join(c.notes, "\n"), text) }

// Fatalf fails the test, with the story of how it came to that.
func (c *Cluster) Fatalf(format string, args ...any) {
	c.t.Helper()
	c.t.Fatalf(format, args...)
}

func (c *Cluster) explain() {
	if !c.t.Failed() {
		return
	}
	c.note("record: %+v", c.Store.Record)
	for _, n := range c.Nodes {
		if n.Up() {
			status := n.Status()
			n.note("%+v %q, damaged %v, lost %v", n.Progress(), status.Waiting, status.Damaged, status.Lost)
		}
	}
	c.t.Logf("after:\n%s", strings.Join(c.notes[max(0, len(c.notes)-shownNotes):], "\n"))
}

func (c *Cluster) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

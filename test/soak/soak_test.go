package soak

import (
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/test/internal/lab"
)

var (
	seed       = flag.Uint64("seed", 1, "chooses the faults and their timing")
	faultsEach = flag.Int("faults", 0, "the least number of faults that each cluster endures; with 0, one cluster endures one round")
	logDir     = flag.String("logs", "", "a directory for the whole logs of a campaign that fails")
)

const (
	strikesPerRound = 10
	// patience bounds every wait. It is far above any target, which only benchmarks judge.
	patience = 90 * time.Second
)

type shape struct {
	name  string
	nodes int
	// witness makes the first node one.
	witness bool
	// bears is how many nodes may be out of action while clients are still served.
	bears int
}

var shapes = []shape{{"three", 3, false, 1}, {"five", 5, false, 2}, {"pair", 3, true, 1}}

type campaign struct {
	*lab.Cluster
	t     *testing.T
	shape shape
	// mode is the one that the cluster rests in. An active-active campaign leaves it now and then.
	mode admin.Mode
	// dice belong to the test's goroutine.
	dice *rand.Rand
	// elder is a node whose process no fault ends, so that a leak has time to show. It may be nil.
	elder           *lab.Node
	faults, changes int
}

func TestSoak(t *testing.T) {
	if *faultsEach == 0 {
		c := found(t, shapes[0], admin.ActiveActive)
		t.Logf("%d confirmed messages", c.round())
		return
	}
	for _, mode := range []admin.Mode{admin.ActivePassive, admin.ActiveActive} {
		for _, shape := range shapes {
			t.Run(fmt.Sprint(shape.name, "-", mode), func(t *testing.T) {
				t.Parallel()
				found(t, shape, mode).run()
			})
		}
	}
}

func found(t *testing.T, shape shape, mode admin.Mode) *campaign {
	c := &campaign{t: t, shape: shape, mode: mode, dice: rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(t.Name())))))}
	c.Cluster = lab.New(t, lab.WithNodes(shape.nodes), lab.WithConfig(func(_ *lab.Node, config lab.Config) {
		if shape.witness {
			config.Set("witnesses", []string{"n1"})
		}
	}))
	t.Cleanup(c.keepLogsOfAFailure)
	active := c.WaitHealthy()
	c.must(c.ctl(active, mirroring(`"ha-mode": "all"`)...))
	c.must(c.ctl(active, "mode", string(mode), "--yes"))
	return c
}

func (c *campaign) run() {
	backlog := c.startBacklog()
	c.elder = c.Nodes[len(c.Nodes)-1]
	confirmed := c.round()
	young := c.weigh(c.elder)
	for c.faults < *faultsEach/2 {
		confirmed += c.round()
	}
	c.checkFlat(young)

	c.elder = nil
	for c.faults < *faultsEach {
		confirmed += c.round()
	}
	confirmed += backlog.settle()
	c.checkDisksAreSmall()
	c.t.Logf("seed %d: %d faults, %d changes, %d confirmed messages", *seed, c.faults, c.changes, confirmed)
}

// round returns the number of messages that were confirmed.
func (c *campaign) round() (confirmed uint64) {
	streams, definitions := c.startStreams(), c.startDefining()
	for range strikesPerRound {
		c.strike(streams)
	}
	definitions.stop()
	c.rest()
	definitions.check()
	for _, s := range streams {
		confirmed += s.settle()
	}
	c.must(c.ctl(c.rest(), "verify"))
	return confirmed
}

// dataNodes leaves out the witness.
func (c *campaign) dataNodes() []*lab.Node {
	if c.shape.witness {
		return slices.Clone(c.Nodes[1:])
	}
	return slices.Clone(c.Nodes)
}

func (c *campaign) ctl(node *lab.Node, args ...string) error {
	_, err := node.Ctl(args...)
	return err
}

// order repeats a command that is rightly refused for a moment, as while etcd changes its leader.
func (c *campaign) order(node *lab.Node, args ...string) {
	c.t.Helper()
	c.eventually(fmt.Sprint(args, " to be accepted"), func() error { return c.ctl(node, args...) })
}

func (c *campaign) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("seed %d, after %d faults: %v", *seed, c.faults, err)
	}
}

// eventually fails the campaign with the last error, unless try comes to succeed.
func (c *campaign) eventually(what string, try func() error) {
	c.t.Helper()
	err := try()
	for deadline := time.Now().Add(patience); err != nil && time.Now().Before(deadline); err = try() {
		time.Sleep(50 * time.Millisecond)
	}
	if err != nil {
		c.must(fmt.Errorf("wait for %s: %w", what, err))
	}
}

func (c *campaign) keepLogsOfAFailure() {
	if !c.t.Failed() || *logDir == "" {
		return
	}
	name := filepath.Join(*logDir, fmt.Sprintf("%s-%d.log", filepath.Base(c.t.Name()), *seed))
	if err := os.WriteFile(name, []byte(c.WholeLogs()), 0o600); err != nil {
		c.t.Error(err)
	}
}

func pick[T any](dice *rand.Rand, from []T) T { return from[dice.IntN(len(from))] }

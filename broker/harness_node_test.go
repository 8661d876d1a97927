package broker_test

import (
	"context"
	"net"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/replicate"
)

// node is a volume and its broker.
type node struct {
	t      testing.TB
	dir    string
	self   replicate.Member
	volume *replicate.Volume
	broker *broker.Broker
	traits

	writer  *replicate.Writer
	service *broker.Service
	address string
	// wrap, if set, goes around the listener.
	wrap    func(net.Listener) net.Listener
	serving sync.WaitGroup
}

// traits are how a node differs from the usual one.
type traits struct {
	// cramped has it checkpoint, page and trim after kilobytes.
	cramped bool
	// copies is how many nodes it knows of.
	copies int
	// member is set if it is in a cluster.
	member *member
	// silence is how long the volumes of a cluster wait for a member, if not for 5 s.
	silence time.Duration
	// tune, if set, has the last word on its settings.
	tune func(*broker.Config)
}

const crampedStepBytes = 64 << 10

func newNode(t testing.TB) *node { return newNodeWith(t, "n1", traits{}) }

func newNodeWith(t testing.TB, name string, traits traits) *node {
	n := &node{t: t, dir: t.TempDir(), self: replicate.Member{Node: name, Disk: name}, traits: traits}
	n.open()
	t.Cleanup(n.crash)
	return n
}

// start returns a node that serves alone.
func start(t testing.TB) *node {
	if *throughFollower != "" {
		return startThroughFollower(t)
	}
	n := newNode(t)
	n.lead(1)
	return n
}

func startCramped(t testing.TB) *node {
	n := newNodeWith(t, "n1", traits{cramped: true, copies: 1})
	n.lead(1)
	return n
}

func startTuned(t testing.TB, tune func(*broker.Config)) *node {
	n := newNodeWith(t, "n1", traits{tune: tune})
	n.lead(1)
	return n
}

func (n *node) open() {
	volume := replicate.Config{
		Dir: n.path("home"), Cluster: "test", Self: n.self, Copies: n.copies, Records: agreeable{},
		Timing: replicate.Timing{Silence: patience, Stall: patience},
	}
	cfg := broker.Config{ScratchDir: n.path("scratch"), Version: "test"}
	if n.cramped {
		volume.SegmentBytes = crampedStepBytes / 2
		cfg = cfg.WithBudgets(128, crampedStepBytes)
		cfg.CheckpointDir = n.path("checkpoint")
	}
	if n.member != nil {
		n.member.configure(n, &volume, &cfg)
	}
	if n.tune != nil {
		n.tune(&cfg)
	}
	n.volume = must(replicate.Open(volume))
	n.broker = broker.New(n.volume, cfg)
}

// agreeable is a store of records that has no other writer.
type agreeable struct{}

func (agreeable) Swap(_ context.Context, _, next replicate.Record) (replicate.Record, error) {
	return next, nil
}

func (n *node) path(name string) string { return filepath.Join(n.dir, name) }

// lead takes an epoch that can commit only with all of the others.
func (n *node) lead(epoch uint64, others ...replicate.Member) {
	set := append(replicate.Set{n.self}, others...)
	n.writer = must(n.volume.Lead(n.t.Context(), replicate.Record{Serial: epoch, Epoch: epoch, Primary: n.self, InSync: set, MinCopies: len(set)}))
	n.activate()
}

func (n *node) activate() {
	service := must(n.broker.Activate(n.t.Context(), n.writer))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	n.service, n.address = service, listener.Addr().String()
	if n.wrap != nil {
		listener = n.wrap(listener)
	}
	n.serving.Go(func() { check(service.Serve(listener)) })
}

// crash ends the volume first, so that the broker can write nothing on its way out.
func (n *node) crash() {
	if n.volume == nil {
		return
	}
	check(n.volume.Close())
	if n.service != nil {
		n.service.Close("crash")
	}
	n.serving.Wait()
	n.broker.Close()
	n.volume, n.service = nil, nil
}

func (n *node) restart(epoch uint64) {
	n.crash()
	n.open()
	n.lead(epoch)
}

func (n *node) follow() (stop func()) {
	b := n.broker
	return background(n.t, func(ctx context.Context) { check(b.Follow(ctx)) })
}

func link(a, b *node) (cut func()) {
	left, right := net.Pipe()
	volumeA, volumeB := a.volume, b.volume
	return background(a.t,
		func(ctx context.Context) { _ = volumeA.Link(ctx, b.self, left) },
		func(ctx context.Context) { _ = volumeB.Link(ctx, a.self, right) })
}

// pair is an active node and a passive one that it cannot commit without.
type pair struct {
	active, passive    *node
	cut, stopFollowing func()
}

func startPair(t testing.TB) *pair { return startPairWith(t, traits{}) }

func startPairWith(t testing.TB, traits traits) *pair {
	p := &pair{active: newNodeWith(t, "n1", traits), passive: newNodeWith(t, "n2", traits)}
	p.cut, p.stopFollowing = link(p.active, p.passive), p.passive.follow()
	p.active.lead(1, p.passive.self)
	return p
}

func (p *pair) failOver() *node {
	p.active.crash()
	p.stopFollowing()
	p.passive.lead(2)
	return p.passive
}

// pairSuccessions are the ways in which a pair's active may be followed by the next.
func pairSuccessions() map[string]func(*pair) *node {
	return map[string]func(*pair) *node{
		"takeover": (*pair).failOver,
		"restart":  func(p *pair) *node { p.active.restart(2); return p.active },
		"restart without the checkpoint": func(p *pair) *node {
			p.active.crash()
			p.active.removeCheckpoint()
			p.active.restart(2)
			return p.active
		},
	}
}

// eachSuccession runs a test across a restart and across a takeover.
func eachSuccession(t *testing.T, test func(t *testing.T, n *node, succeed func() *node)) {
	t.Run("restart", func(t *testing.T) {
		n := start(t)
		test(t, n, func() *node { n.restart(2); return n })
	})
	t.Run("takeover", func(t *testing.T) {
		p := startPair(t)
		test(t, p.active, p.failOver)
	})
}

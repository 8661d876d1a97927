package protocol_test

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/protocol"
	"github.com/warrenmq/warren/replicate/internal/sim"
)

// story is a cluster in which a serves a full set. The simulator checks the commit
// invariant at each step, so a story only spells out what is particular to it.
type story struct {
	*sim.Cluster
	t       *testing.T
	a, b, c *sim.Node
}

func begin(t *testing.T, nodes int, adjustments ...func(*protocol.Options)) story {
	s := story{Cluster: sim.New(t, 1, nodes), t: t}
	for _, adjust := range adjustments {
		adjust(&s.Options)
	}
	s.a, s.b, s.c = s.Nodes[0], s.Nodes[1], s.Nodes[len(s.Nodes)-1]
	for _, n := range s.Nodes {
		n.Start()
	}
	s.a.TakeOver(false)
	s.awaitServing(s.a)
	return s
}

func (s story) expect(holds bool, what string) {
	s.t.Helper()
	if !holds {
		s.Fatalf("expected that %s", what)
	}
}

func (s story) awaitServing(n *sim.Node) {
	s.t.Helper()
	s.Settle()
	s.Await(n.Node+" to serve", func() bool { return n.Progress().Serving })
}

func (s story) awaitSet(want string) {
	s.t.Helper()
	s.Await("the set "+want, func() bool { return s.set() == want })
}

func (s story) set() string { return s.Store.Record.InSync.String() }

// commit writes so many blocks, and lets all copies hear that they are committed.
func (s story) commit(primary *sim.Node, blocks int) (last uint64) {
	s.t.Helper()
	for range blocks {
		last = primary.Propose(20)
		s.Await("a commit", func() bool { return s.Committed() >= last })
	}
	s.Run(s.Heartbeat)
	return last
}

// trim commits a trim, and has the given nodes apply it.
func (s story) trim(primary *sim.Node, first uint64, replayers ...*sim.Node) block.Base {
	base := primary.ProposeTrim(first)
	s.commit(primary, 1)
	for _, n := range replayers {
		n.Replay()
	}
	s.Settle()
	return base
}

func (s story) waitsFor(n *sim.Node, text string) {
	s.t.Helper()
	s.expect(strings.Contains(n.Status().Waiting, text), n.Node+" says: "+text)
}

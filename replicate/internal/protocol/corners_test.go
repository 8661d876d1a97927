package protocol_test

import (
	"io"
	"testing"
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/journal"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

func TestNewPrimaryChangesNothingUntilItsOwnPromiseIsStored(t *testing.T) {
	s := begin(t, 3)
	s.c.Crash()
	s.commit(s.a, 1)
	s.a.Partition(s.b, s.c)

	// If b swapped c in for a now, and then forgot its epoch, it would help a to
	// commit blocks that the member c lacks.
	s.c.Start()
	s.b.WritesHang = true
	s.b.TakeOver(false)
	s.Run(2 * time.Second)
	s.b.LosePower()
	s.b.WritesHang = false
	s.b.Start()

	s.a.Reconnect(s.b)
	s.a.Propose(20)
	s.Run(time.Second)
	s.expect(s.set() == "{a, b}", "the set is as it was")
	s.Heal()
}

func TestTakeoverGivesUpOnAFetchThatHangs(t *testing.T) {
	s := begin(t, 3)
	s.commit(s.a, 1)
	s.a.Partition(s.b)
	s.a.Propose(20)
	s.Settle()
	s.a.LosePower()
	s.c.ReadsHang = true
	s.b.TakeOver(false)
	s.Settle()
	s.waitsFor(s.b, "fetching the newest blocks from c")
	s.Run(s.Stall + s.Heartbeat)
	s.expect(s.b.Progress().Serving, "b serves with its own log")
}

func TestReplicaSurvivesAReadOfBlocksThatWereCutMeanwhile(t *testing.T) {
	replica, primary := protocol.Member{Node: "b"}, protocol.Member{Node: "a"}
	m := protocol.New(replica, protocol.Options{}, threeBlocks())
	m.Linked(primary)
	receive(t, m, primary, protocol.Message{Kind: protocol.Claim, Epoch: 2})
	receive(t, m, primary, protocol.Message{Kind: protocol.Fetch, Epoch: 2, Position: 2})
	load := m.Take().Loads[0]

	third := block.New(block.Header{Number: 3, Epoch: 2}, nil)
	receive(t, m, primary, protocol.Message{Kind: protocol.Append, Epoch: 2, Position: 2, Blocks: []block.Block{third}})
	m.Loaded(load.ID, protocol.Extent{}, io.EOF)
	if err := m.Failure(); err != nil {
		t.Errorf("the replica has failed: %v", err)
	}
}

func TestReplicaRefusesToCutACommittedBlock(t *testing.T) {
	replica, primary := protocol.Member{Node: "b"}, protocol.Member{Node: "a"}
	m := protocol.New(replica, protocol.Options{}, threeBlocks())
	m.Linked(primary)
	receive(t, m, primary, protocol.Message{Kind: protocol.Claim, Epoch: 2})
	m.Take()

	second := block.New(block.Header{Number: 2, Epoch: 2}, nil)
	err := m.Receive(primary, protocol.Message{Kind: protocol.Append, Epoch: 2, Position: 1, Blocks: []block.Block{second}})
	if writes, alarms := m.Take().Writes, m.Status().Alarms; err == nil || len(writes) > 0 || len(alarms) != 1 {
		t.Errorf("got error %v, %d writes and alarms %q", err, len(writes), alarms)
	}
}

func TestNoEpochIsLedTwice(t *testing.T) {
	self := protocol.Member{Node: "a"}
	m := protocol.New(self, protocol.Options{}, journal.Contents{Promised: 3})
	if m.Lead(protocol.Record{Epoch: 3, Primary: self, InSync: protocol.Set{self}}) == nil {
		t.Error("a restarted primary took up its old epoch")
	}
}

func threeBlocks() journal.Contents {
	return journal.Contents{History: block.History{Runs: []block.Run{{Epoch: 1, First: 1}}, End: 3}, Committed: 2}
}

func receive(t *testing.T, m *protocol.Machine, from protocol.Member, message protocol.Message) {
	t.Helper()
	if err := m.Receive(from, message); err != nil {
		t.Fatal(err)
	}
}

func TestJoinerThatHangsIsNotAwaitedWhileASwapIsInDoubt(t *testing.T) {
	s := begin(t, 5)
	d, e := s.Nodes[3], s.Nodes[4]
	e.Crash()
	s.commit(s.a, 1)

	// Once the swap that drops d has landed, d is back and e has just missed a
	// commit. Both start to join, and the next swap names d alone.
	s.Store.Delays = true
	d.Crash()
	s.Settle()
	d.Start()
	e.Start()
	s.Run(time.Second)
	e.WritesHang = true
	s.a.Propose(20)
	s.Settle()
	s.Store.Delays, s.Store.LosesAnswers = false, true
	s.Settle()
	s.Store.Delays = true
	s.a.Learn(s.Store.Record)

	s.commit(s.a, 1)
}

func TestBacklogIsShippedInShortMessages(t *testing.T) {
	s := begin(t, 2)
	s.b.WritesHang = true
	for range 24 {
		s.a.Propose(protocol.MaxBatchBytes / 2)
	}
	s.Settle()
	s.b.WritesHang = false
	s.commit(s.a, 1)
	s.expect(s.a.LargestMessage < 2*protocol.MaxBatchBytes, "no message is long enough to pass for silence")
}

// follower has threeBlocks, and has promised epoch 2 to the primary.
func follower(t *testing.T) (m *protocol.Machine, primary protocol.Member) {
	primary = protocol.Member{Node: "a"}
	m = protocol.New(protocol.Member{Node: "b"}, protocol.Options{Copies: 2, Timing: protocol.Timing{Stall: time.Second}}, threeBlocks())
	m.Linked(primary)
	receive(t, m, primary, protocol.Message{Kind: protocol.Claim, Epoch: 2})
	m.Stored(len(m.Take().Writes))
	m.Take()
	return m, primary
}

// replaceThird has the primary cut the follower's last block, and commit its own.
func replaceThird(t *testing.T, m *protocol.Machine, primary protocol.Member) {
	third := block.New(block.Header{Number: 3, Epoch: 2}, nil)
	receive(t, m, primary, protocol.Message{Kind: protocol.Append, Epoch: 2, Position: 2, Commit: 3, Blocks: []block.Block{third}})
	m.Stored(len(m.Take().Writes))
}

func TestTrimIsForgottenWhenItsAnchorIsCut(t *testing.T) {
	m, primary := follower(t)
	m.Trim(block.Base{First: 2, Anchor: 3}, nil)
	replaceThird(t, m, primary)
	if progress := m.Progress(); progress.Committed != 3 || progress.Base != block.Untrimmed {
		t.Errorf("got %+v", progress)
	}
}

func TestVerdictSparesBlocksThatHaveReplacedBadOnes(t *testing.T) {
	m, primary := follower(t)
	m.Suspect(block.Range{From: 2, Through: 3})
	m.Loaded(m.Take().Loads[0].ID, protocol.Extent{Bad: 2}, nil)
	m.Loaded(m.Take().Loads[0].ID, protocol.Extent{}, nil) // the cache has none
	ask := m.Take().Sends[0]
	replaceThird(t, m, primary)
	receive(t, m, primary, protocol.Message{Kind: protocol.Answer, Round: ask.Round, Bad: 2})
	if lost := m.Status().Lost; len(lost) != 1 || lost[0] != (block.Range{From: 2, Through: 2}) {
		t.Errorf("%v are lost", lost)
	}
}

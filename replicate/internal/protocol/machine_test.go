package protocol_test

import (
	"io"
	"testing"
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/journal"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// These tests hand one machine its messages, in orders that a story cannot arrange.

func threeBlocks() journal.Contents {
	return journal.Contents{History: block.History{Runs: []block.Run{{Epoch: 1, First: 1}}, End: 3}, Committed: 2}
}

func receive(t *testing.T, m *protocol.Machine, from protocol.Member, message protocol.Message) {
	t.Helper()
	if err := m.Receive(from, message); err != nil {
		t.Fatal(err)
	}
}

// claimed has threeBlocks, and has heard the primary claim epoch 2.
func claimed(t *testing.T, options protocol.Options) (m *protocol.Machine, primary protocol.Member) {
	primary = protocol.Member{Node: "a"}
	m = protocol.New(protocol.Member{Node: "b"}, options, threeBlocks())
	m.Linked(primary)
	receive(t, m, primary, protocol.Message{Kind: protocol.Claim, Epoch: 2})
	return m, primary
}

// follower is claimed, and has stored its promise.
func follower(t *testing.T) (m *protocol.Machine, primary protocol.Member) {
	m, primary = claimed(t, protocol.Options{Copies: 2, Timing: protocol.Timing{Stall: time.Second}})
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

func TestReplicaSurvivesAReadOfBlocksThatWereCutMeanwhile(t *testing.T) {
	m, primary := claimed(t, protocol.Options{})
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
	m, primary := claimed(t, protocol.Options{})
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

func TestMendOfAnotherEpochIsRefused(t *testing.T) {
	self, peer := protocol.Member{Node: "a"}, protocol.Member{Node: "b"}
	m := protocol.New(self, protocol.Options{Timing: protocol.Timing{Stall: time.Second}}, threeBlocks())
	m.Linked(peer)
	m.Need(2)
	m.Loaded(m.Take().Loads[0].ID, protocol.Extent{Bad: 1}, nil)
	m.Loaded(m.Take().Loads[0].ID, protocol.Extent{}, nil) // the cache has none
	other := block.New(block.Header{Number: 2, Epoch: 2}, nil)
	err := m.Receive(peer, protocol.Message{Kind: protocol.Answer, Round: m.Take().Sends[0].Round, Blocks: []block.Block{other}})
	if writes := m.Take().Writes; err == nil || len(writes) > 0 {
		t.Errorf("got error %v and %d writes", err, len(writes))
	}
}

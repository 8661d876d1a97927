package protocol_test

import (
	"testing"
	"time"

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

package protocol_test

import (
	"testing"
	"time"
)

func TestRule2MemberThatHasHeardOfCommitsItLacksNeverServesWithoutThem(t *testing.T) {
	s := begin(t, 3)
	s.c.Crash()
	s.awaitSet("{a, b}")
	rollBack := s.b.Snapshot()
	last := s.commit(s.a, 10)
	rollBack()
	s.a.ReadsHang = true // so b hears the commit point, and gets no block
	s.b.Start()
	s.Run(time.Second)
	s.a.Crash()
	s.a.ReadsHang = false

	s.b.TakeOver(true)
	s.Run(2 * s.RestartWait)
	s.waitsFor(s.b, "has block 11")
	s.a.Start()
	s.awaitServing(s.b)
	s.expect(s.Committed() == last+1, "b has got all from a")
}

func TestRule10ForcingOverridesWhatAMemberHasHeard(t *testing.T) {
	s := begin(t, 2)
	s.b.Crash()
	s.commit(s.a, 10)
	s.a.ReadsHang = true
	s.b.Start()
	s.Run(time.Second)
	s.b.Force()
	s.awaitServing(s.b)
}

func TestRule3RecordStandsInForAForgottenPromise(t *testing.T) {
	s := begin(t, 2)
	rollBack := s.b.Snapshot()
	s.Store.Delays = true // a does not hear from the record
	s.a.Partition(s.b)
	s.b.TakeOver(false)
	s.awaitServing(s.b)
	rollBack()
	s.b.Start()
	s.b.Learn(s.Store.Record)

	s.a.Propose(20)
	s.a.Reconnect(s.b)
	s.a.Relink(s.b)
	s.Run(time.Second)
	s.expect(s.a.Progress().Leading == 0, "a stands down")
}

func TestRule10MemberWithADisplacedLogNeverServesAlone(t *testing.T) {
	s := begin(t, 2)
	s.b.Crash()
	s.commit(s.a, 10)
	rollBack := s.a.Snapshot()
	s.b.Force()
	s.Heal()
	last := s.commit(s.b, 2)
	s.b.Crash()

	rollBack()
	s.a.Start()
	s.a.TakeOver(true)
	s.Run(2 * s.RestartWait)
	s.waitsFor(s.a, "from before the forced epoch 2")
	s.b.Start()
	s.awaitServing(s.a)
	s.expect(s.Committed() == last+1, "a leads on the log of b")
}

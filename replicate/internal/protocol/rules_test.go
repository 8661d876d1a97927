package protocol_test

import (
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/replicate/internal/sim"
)

func TestRule1CommitWaitsForEveryDisk(t *testing.T) {
	s := begin(t, 3)
	for _, slowest := range s.Nodes {
		slowest.WritesHang = true
		number, barrier := s.a.Propose(20), s.a.Barrier()
		s.Run(time.Second)
		for _, n := range s.Nodes {
			s.expect(n == slowest || n.Stored() == number, "no disk waits for another")
		}
		s.expect(s.Committed() < number && !barrier.Reached, "the commit waits for "+slowest.Node)

		slowest.WritesHang = false
		s.Settle()
		s.expect(s.Committed() == number && barrier.Reached, "the block commits with no timer")
	}
}

func TestRule1BarrierNeedsARoundAndNoSync(t *testing.T) {
	s := begin(t, 3)
	s.b.WritesHang = true
	s.a.Partition(s.b)
	barrier := s.a.Barrier()
	s.Settle()
	s.expect(!barrier.Reached, "the barrier waits for b")
	s.a.Reconnect(s.b)
	s.Settle()
	s.expect(barrier.Reached, "the barrier is reached")
}

func TestRule2TakeoverAdoptsTheBestLog(t *testing.T) {
	s := begin(t, 3)
	s.a.Partition(s.b)
	onlyOnC := s.a.Propose(20)
	s.Settle()
	s.a.LosePower()

	s.b.TakeOver(false)
	s.awaitServing(s.b)
	s.expect(s.set() == "{b, c}", "the old primary is dropped")
	s.expect(s.Committed() == onlyOnC+1 && s.Noted("cutting") == 0, "b commits c's block, and one of its own")
}

func TestRule2RestartedPrimaryWaitsToHearAnother(t *testing.T) {
	s := begin(t, 2)
	rollBack := s.a.Snapshot()
	last := s.commit(s.a, 3)
	s.b.LosePower()
	rollBack()

	s.a.Start()
	s.a.TakeOver(true)
	s.Run(s.RestartWait - time.Second)
	s.waitsFor(s.a, "in case this disk went back in time")
	s.b.Start()
	s.awaitServing(s.a)
	s.expect(s.Committed() == last+1, "a gets back what it had lost")
}

func TestRule2RestartedPrimaryDoesNotWaitForEver(t *testing.T) {
	s := begin(t, 2)
	s.a.LosePower()
	s.b.LosePower()
	s.a.Start()
	s.a.TakeOver(true)
	s.awaitServing(s.a)
	s.expect(s.set() == "{a}", "a goes on alone")
}

func TestRule3DeposedPrimaryCommitsNothing(t *testing.T) {
	s := begin(t, 2)
	s.Store.Delays = true // a does not hear from the record
	s.a.Partition(s.b)
	s.b.TakeOver(false)
	s.awaitServing(s.b)
	last := s.Committed()
	s.b.LosePower() // which leaves only its disk to stop a
	s.b.Start()

	for range 5 {
		s.a.Propose(20)
	}
	barrier := s.a.Barrier()
	s.a.Reconnect(s.b)
	s.a.Relink(s.b) // which loses the claim of b that was on its way
	s.Run(time.Second)
	s.expect(s.Committed() == last && !barrier.Reached, "a confirms nothing")
	s.expect(s.a.Progress().Leading == 0, "a stands down")

	s.Heal()
	s.expect(s.Noted("a: cutting blocks 2 to 6") == 1, "a cuts where its log parts")
}

func TestRule3CommittedBlocksAreNeverCut(t *testing.T) {
	s := begin(t, 3)
	s.c.Crash()
	rollBack := s.a.Snapshot()
	last := s.commit(s.a, 3)
	s.b.Partition(s.a, s.c)
	rollBack()
	s.a.Start()
	s.a.TakeOver(true)
	s.Run(s.RestartWait + time.Second)

	s.b.Reconnect(s.a)
	s.Run(5 * time.Second)
	alarms := s.a.Status().Alarms
	s.expect(len(alarms) == 1 && strings.Contains(alarms[0], "b has committed block 4"), "a raises an alarm")
	s.expect(s.b.Stored() == last && s.Noted("cutting") == 0, "b is left alone")

	// The log of a has the higher epoch now, and must lose all the same.
	s.a.TakeOver(true)
	s.Heal()
	s.expect(s.Noted("a: cutting blocks 2 to 2") == 1, "the next takeover makes good the loss")
}

func TestRule4MemberLeavesBeforeCommitsGoOn(t *testing.T) {
	for reason, fault := range map[string]func(story){
		"its link is down":           func(s story) { s.c.Crash() },
		"it is silent":               func(s story) { s.c.Partition(s.a) },
		"its disk makes no progress": func(s story) { s.c.WritesHang = true },
	} {
		t.Run(reason, func(t *testing.T) {
			s := begin(t, 3)
			s.Store.Delays = true
			fault(s)
			number := s.a.Propose(20)
			s.Run(s.Stall + time.Second)
			s.expect(s.Committed() < number, "the commit waits for the swap")
			s.waitsFor(s.a, "c has left the in-sync set, because "+reason)

			s.Store.Delays = false
			s.Settle()
			s.expect(s.Committed() == number && s.set() == "{a, b}", "the commit follows the swap")
			s.Heal()
		})
	}
}

func TestRule4JoinerIsAwaitedBeforeItIsAMember(t *testing.T) {
	s := begin(t, 3)
	s.c.Crash()
	last := s.commit(s.a, 5)

	s.Store.Delays = true
	s.c.Start()
	s.Run(time.Second)
	s.expect(s.c.Stored() == last && s.set() == "{a, b}", "c has caught up, and is no member yet")
	s.c.WritesHang = true
	s.a.Propose(20)
	s.Settle()
	s.expect(s.Committed() == last, "the commit waits for c")
	s.Heal()
}

func TestRule4MemberThatForgetsLeavesUntilItHasCaughtUp(t *testing.T) {
	s := begin(t, 3)
	rollBack := s.c.Snapshot()
	s.commit(s.a, 3)
	rollBack()
	s.c.Start()
	s.a.ReadsHang = true
	s.a.Relink(s.c)
	s.awaitSet("{a, b}")
	s.expect(s.Noted("less than it had acknowledged") == 1, "a says why")
	s.Heal()
}

func TestRule4SlowMemberLeavesAndStaysOut(t *testing.T) {
	s := begin(t, 3)
	for range 50 {
		s.c.WritesHang = true
		for range 8 {
			s.a.Propose(20)
			s.Settle()
			s.Run(50 * time.Millisecond)
		}
		s.c.WritesHang = false
		s.Settle()
	}
	s.expect(s.Noted("it keeps the others waiting") == 1 && s.set() == "{a, b}", "c leaves, once")
	s.Heal()
}

func TestRule4MemberThatKeepsLeavingIsHeldOff(t *testing.T) {
	s := begin(t, 3)
	for range 60 {
		s.c.Crash()
		s.c.Start()
		s.Settle()
		s.Run(500 * time.Millisecond)
	}
	s.expect(s.Noted("dropping c") <= 10, "60 crashes in 30 s cost few changes of the set")
	s.Heal()
}

func TestRule5SwapInDoubtIsRepeatedAndBothSetsAreAwaited(t *testing.T) {
	s := begin(t, 3)
	s.c.Crash()
	last := s.commit(s.a, 1)
	before := s.Store.Record

	s.Store.Delays = true
	s.c.Start()
	s.Run(time.Second)
	s.c.Crash()
	s.Settle()
	s.a.Learn(before)
	s.a.Propose(20)
	s.Run(time.Second)
	s.expect(s.Committed() == last, "an unchanged record does not end the wait for c")

	s.Store.Delays, s.Store.LosesAnswers = false, true
	s.Run(time.Second)
	s.expect(s.set() == "{a, b, c}" && s.Committed() == last, "the swap lands late, and a still waits")
	s.Store.LosesAnswers = false
	s.Run(time.Second)
	s.expect(s.set() == "{a, b}" && s.Committed() == last+1, "a repeat tells a, which drops c again")
}

func TestRule5PrimaryThatFindsAnotherEpochStandsDown(t *testing.T) {
	s := begin(t, 3)
	s.a.Partition(s.b, s.c)
	s.b.TakeOver(false)
	s.Run(time.Second)
	s.expect(s.a.Progress().Leading == 0, "the failed swap of a deposes it")
}

func TestRule6SetDoesNotShrinkBelowMinCopies(t *testing.T) {
	s := begin(t, 3)
	s.c.Crash()
	last := s.commit(s.a, 3)
	s.b.Crash()
	s.a.Propose(20)
	s.Run(5 * time.Second)
	s.expect(s.Committed() == last && s.set() == "{a, b}", "a stops confirming")
	s.waitsFor(s.a, "confirming nothing until 2 copies are in sync: b is missing")

	serial := s.Store.Record.Serial
	s.c.Start()
	s.awaitSet("{a, c}")
	s.expect(s.Store.Record.Serial == serial+1 && s.Committed() == last+1, "one swap puts c in the place of b")
}

func TestRule6MinCopiesFallsAtOnceAndRisesWithTheSet(t *testing.T) {
	s := begin(t, 3)
	s.c.Crash()
	s.commit(s.a, 1)
	s.b.Crash()
	s.Settle()
	s.expect(s.a.Status().Short, "a is short of copies")

	s.a.SetMinCopies(1)
	s.commit(s.a, 1)
	s.expect(s.set() == "{a}" && !s.a.Status().Short, "a goes on alone")

	s.a.SetMinCopies(3)
	for i, n := range []*sim.Node{s.b, s.c} {
		s.commit(s.a, 1)
		s.expect(s.Store.Record.MinCopies == i+1, "the value waits for the set")
		n.Start()
		s.Await("a higher value", func() bool { return s.Store.Record.MinCopies == i+2 })
	}
}

func TestRule7BlankDiskIsAStranger(t *testing.T) {
	s := begin(t, 3)
	s.c.Crash()
	last := s.commit(s.a, 30)
	lost := s.b.Member
	s.b.ReplaceDisk()
	s.b.Start()

	s.a.ReadsHang = true
	s.a.Propose(20)
	s.Run(5 * time.Second)
	s.expect(s.Committed() == last && !s.Store.Record.InSync.Has(s.b.Member), "the new disk does not pass for the old")

	s.a.ReadsHang = false
	s.Await("the new disk to enter", func() bool { return s.Store.Record.InSync.Has(s.b.Member) })
	s.expect(!s.Store.Record.InSync.Has(lost) && s.b.Stored() == last+1, "it has a full copy, and the old one's place")
}

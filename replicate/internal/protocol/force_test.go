package protocol_test

import (
	"testing"
	"time"
)

func TestRule10DisplacedTailsAreSetAside(t *testing.T) {
	s := begin(t, 3)
	kept := s.commit(s.a, 3)
	s.c.Crash()
	s.commit(s.a, 4)
	s.b.Crash()
	s.c.Force()
	s.Settle()
	s.expect(s.c.Progress().Serving && s.Committed() == kept+1, "c serves at once, with what it has")

	s.Heal()
	s.expect(s.a.SetAside() == 4 && s.b.SetAside() == 4, "both keep what c lacked")
	s.expect(s.Noted("afresh") == 0 && s.Store.Record.ForcedAt == 2, "both go on from the fork")
}

func TestRule10ForcedPrimaryAdoptsABetterLogWithinReach(t *testing.T) {
	s := begin(t, 3)
	s.c.Crash()
	last := s.commit(s.a, 4)
	s.c.Start()
	s.c.Relink(s.b)
	s.c.Force()
	s.awaitServing(s.c)
	s.expect(s.Committed() == last+1, "c has all that b had")
	s.Heal()
	s.expect(s.Noted("aside") == 0, "nothing is displaced")
}

func TestRule10ForcedPrimaryGivesUpOnALogThatGoesOutOfReach(t *testing.T) {
	s := begin(t, 3)
	s.c.Crash()
	s.commit(s.a, 4)
	s.c.Start()
	s.c.Relink(s.b)
	s.b.ReadsHang = true
	s.c.Force()
	s.Settle()
	s.waitsFor(s.c, "fetching the newest blocks from b")
	s.b.Partition(s.c)
	s.Run(time.Second)
	s.expect(s.c.Progress().Serving, "c serves with its own log")
}

func TestRule10ForkBelowTheAnchorMeansAFreshStart(t *testing.T) {
	s := begin(t, 2)
	s.b.Crash()
	s.commit(s.a, 10)
	base, last := s.trim(s.a, 8, s.a), s.Committed()
	s.b.Force()
	s.awaitServing(s.b)
	s.Heal()
	s.expect(s.a.Progress().Base == s.b.Progress().Base, "a has the older base of b")
	s.expect(s.a.SetAside() == int(last-base.First+1), "a keeps all that it had")
}

func TestRule10DisplacedLogDoesNotWinALaterTakeover(t *testing.T) {
	s := begin(t, 2)
	s.b.Crash()
	s.commit(s.a, 10)
	s.b.Force()
	s.awaitServing(s.b)
	s.b.LosePower() // and with it the knowledge that its last block is committed

	s.a.Start()
	s.b.Start()
	s.b.Relink(s.a)
	s.b.WritesHang = true
	s.b.TakeOver(false)
	s.Run(time.Second)
	s.Heal()
	s.expect(s.a.SetAside() == 10 && s.b.SetAside() == 0, "the forced log stays")
}

func TestRule10MemberThatGoesBackToADisplacedLogGivesItUpAgain(t *testing.T) {
	s := begin(t, 2)
	s.b.Crash()
	s.commit(s.a, 10)
	rollBack := s.a.Snapshot()
	s.b.Force()
	s.Heal()
	last := s.commit(s.b, 2)

	rollBack()
	s.a.Start()
	s.a.TakeOver(true)
	s.awaitServing(s.a)
	s.expect(s.Committed() == last+1, "a leads on the log of b, not on its own longer one")
}

func TestRule10DisplacedCopyDoesNotTrimToAnAnchorThatIsAboutToBeCut(t *testing.T) {
	s := begin(t, 2)
	s.commit(s.a, 5)
	s.b.Crash()
	s.commit(s.a, 5)
	s.trim(s.a, 3)
	s.commit(s.a, 1)
	s.b.Force()
	s.awaitServing(s.b)

	// The replay of a reaches the trim after a has described its log to b.
	s.b.ReadsHang = true
	s.a.Start()
	s.Run(s.Heartbeat)
	s.a.Replay()
	s.Heal()
	s.expect(s.a.Progress().Base == s.b.Progress().Base, "a has no base but that of b")
}

func TestRule10FreshStartSetsTheSharedBlocksAsideToo(t *testing.T) {
	s := begin(t, 2)
	s.commit(s.a, 10)
	s.b.Crash()
	base, last := s.trim(s.a, 4, s.a), s.Committed()
	s.b.Rot(5)
	s.b.Force()
	s.awaitServing(s.b)
	s.Heal()
	s.expect(s.b.Readable(5) || s.a.SetAside() == int(last-base.First+1), "the last good copy of block 5 still exists")
}

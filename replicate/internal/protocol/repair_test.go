package protocol_test

import (
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

func onlyBlock5(ranges []block.Range) bool {
	return slices.Equal(ranges, []block.Range{{From: 5, Through: 5}})
}

func TestRule8ReplicaIsMendedByAnyPeer(t *testing.T) {
	s := begin(t, 3)
	s.commit(s.a, 10)
	s.a.Crash()
	s.b.Rot(5)
	s.b.Need(5)
	s.Settle()
	s.expect(s.b.Readable(5) && s.b.Status().Repaired == 1, "b has got the block from c, with no primary and no timer")
}

func TestRule8BlockIsLostOnlyOnceEveryNodeHasSaidSo(t *testing.T) {
	s := begin(t, 3)
	s.commit(s.a, 10)
	s.c.Crash()
	for _, n := range s.Nodes {
		n.Rot(5)
	}
	s.a.Need(5)
	s.Run(10 * time.Second)
	s.expect(onlyBlock5(s.a.Status().Damaged) && len(s.a.Status().Lost) == 0, "a waits for c")
	s.c.Start()
	s.Run(time.Second)
	s.expect(onlyBlock5(s.a.Status().Lost) && len(s.a.Status().Damaged) == 0, "the block is lost")
	s.expect(s.set() == "{a, b, c}", "damage keeps nobody out of the set")
}

func TestRule8CopyThatIsBeingMendedDoesNotDenyTheBlock(t *testing.T) {
	s := begin(t, 2)
	s.commit(s.a, 10)
	s.b.Rot(5)
	s.b.WritesHang = true
	s.b.Need(5)
	s.Settle()
	s.a.Rot(5)
	s.a.Need(5)
	s.Settle()
	s.expect(len(s.a.Status().Lost) == 0, "a waits for b to store the last good copy")
	s.Heal()
}

func TestRule8HoleIsCopiedAndAVerdictIsTakenBack(t *testing.T) {
	s := begin(t, 3)
	s.commit(s.a, 10)
	findOldDisk := s.b.Snapshot()
	s.a.Rot(5)
	s.b.Rot(5)
	s.c.ReplaceDisk()
	s.c.Start()
	s.Await("the new disk to enter", func() bool { return s.Store.Record.InSync.Has(s.c.Member) })
	s.c.LosePower()
	s.c.Start()
	s.Run(5 * time.Second)
	s.expect(onlyBlock5(s.c.Status().Lost) && s.c.Readable(4) && s.c.Readable(6), "c has the same hole")

	findOldDisk()
	s.b.Start()
	s.Run(time.Second)
	for _, n := range s.Nodes {
		s.expect(n.Readable(5) && len(n.Status().Lost) == 0, n.Node+" has the block again")
	}
}

func TestRule8BlockThatAPeerHasTrimmedIsNotLost(t *testing.T) {
	s := begin(t, 2)
	s.commit(s.a, 10)
	base := s.trim(s.a, 8, s.a)
	s.b.Rot(5)
	s.b.Need(5)
	s.Settle()
	status := s.b.Status()
	s.expect(s.b.Progress().Base == base && len(status.Lost)+len(status.Damaged) == 0, "b moves to the base of a")
}

func TestRule8TakeoverFetchesAcrossABadBlock(t *testing.T) {
	s := begin(t, 3)
	rollBack := s.b.Snapshot()
	last := s.commit(s.a, 10)
	s.a.Crash()
	s.c.Rot(5)
	rollBack()
	s.b.Start()
	s.b.TakeOver(false)
	s.awaitServing(s.b)
	s.expect(s.Committed() == last+1 && onlyBlock5(s.b.Status().Damaged), "b serves with a hole")
	s.Heal()
	s.expect(s.b.Readable(5) && s.c.Readable(5), "a has mended both")
}

func TestScrubFindsDamageAtItsRate(t *testing.T) {
	s := begin(t, 2, func(o *protocol.Options) {
		o.ScrubInterval, o.ScrubBytesPerSecond = time.Minute, 10*(block.HeaderBytes+20)
	})
	s.commit(s.a, 100)
	s.b.Rot(90)
	s.Run(time.Minute)
	s.expect(!s.b.Readable(90) && s.b.Progress().Scrubs == 0, "the scrub takes its time")
	s.Run(10 * time.Second)
	s.expect(s.b.Readable(90) && s.b.Progress().Scrubs == 1, "the scrub has ended, and the block is mended")
}

func TestBaseFromAPeerSparesWhatTheUserMayStillRead(t *testing.T) {
	s := begin(t, 2)
	s.commit(s.a, 60)
	base := s.trim(s.a, 55, s.b)
	s.a.Rot(5)
	s.a.Need(5)
	s.Settle()
	s.expect(s.a.Progress().Base == base && s.a.Readable(4), "a takes the base of b, and drops nothing yet")
	s.a.Replay()
	s.Settle()
	s.expect(!s.a.Readable(4), "its own trim frees the space")
}

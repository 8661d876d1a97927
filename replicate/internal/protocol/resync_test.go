package protocol_test

import (
	"testing"
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// slowResync lets a backlog shrink by ten of a story's blocks a second.
func slowResync(o *protocol.Options) { o.ResyncBytesPerSecond = 10 * (block.HeaderBytes + 20) }

func TestResyncKeepsToItsRateAndResumes(t *testing.T) {
	s := begin(t, 3, slowResync)
	s.c.Crash()
	s.commit(s.a, 200)
	s.c.Start()
	s.Run(10 * time.Second)
	had, progress := s.c.Stored(), s.a.Status().Resync["c"]
	s.expect(90 <= had && had <= 120, "c has got ten blocks a second")
	s.expect(progress.DoneBytes > progress.TotalBytes/3 && progress.DoneBytes < 2*progress.TotalBytes/3, "a shows that half is done")
	s.expect(progress.BytesPerSecond > s.ResyncBytesPerSecond/2 && progress.BytesPerSecond < 2*s.ResyncBytesPerSecond, "a shows the speed")

	s.c.LosePower()
	s.c.Start()
	s.b.TakeOver(true)
	s.Run(5 * time.Second)
	s.expect(s.set() == "{a, b}", "the new primary keeps to the rate too")
	s.Run(7 * time.Second)
	s.expect(s.set() == "{a, b, c}" && len(s.b.Status().Resync) == 0, "c needs only the other half of the time")
}

func TestResyncGainsOnAWriterThatIsFasterThanItsRate(t *testing.T) {
	s := begin(t, 3, slowResync)
	s.c.Crash()
	s.commit(s.a, 50)
	s.c.Start()
	for range 140 { // 7 s, at 60 blocks a second
		for range 3 {
			last := s.a.Propose(20)
			s.Settle()
			s.expect(s.Committed() == last, "no commit waits for the resync")
		}
		s.Run(50 * time.Millisecond)
	}
	s.expect(s.set() == "{a, b, c}", "c has caught up")
}

func TestResyncHasNoLimitWhileCommitsWaitForIt(t *testing.T) {
	s := begin(t, 3, slowResync)
	s.c.Crash()
	s.commit(s.a, 200)
	s.b.Crash()
	s.c.Start()
	s.Run(time.Second)
	s.expect(s.set() == "{a, c}", "c has replaced b")
}

func TestBaseOvertakesAResync(t *testing.T) {
	s := begin(t, 3, slowResync)
	s.c.Crash()
	s.commit(s.a, 100)
	first := s.trim(s.a, 20, s.a)
	s.c.Start()
	s.Run(time.Second)
	s.expect(s.c.Progress().Base == first && s.c.Status().Partial, "c starts at the base")

	s.c.LosePower()
	s.c.Start()
	s.Run(time.Second)
	s.expect(s.Noted("c: starting afresh") == 1 && s.c.Status().Partial, "c goes on where it was")

	second := s.trim(s.a, 90, s.a)
	s.awaitSet("{a, b, c}")
	s.expect(s.c.Progress().Base == second && !s.c.Status().Partial, "c has moved to the later base")
}

func TestRolledBackPrimaryFetchesFromATrimmedPeer(t *testing.T) {
	s := begin(t, 2)
	rollBack := s.a.Snapshot()
	s.commit(s.a, 30)
	base, last := s.trim(s.a, 20, s.b), s.Committed()
	rollBack()
	s.a.Start()
	s.a.TakeOver(true)
	s.awaitServing(s.a)
	s.expect(s.a.Progress().Base == base && s.Committed() == last+1, "a has the base of b, and all that follows")
}

func TestCopyThatLacksItsAnchorNeverLeadsAlone(t *testing.T) {
	s := begin(t, 3, slowResync)
	s.c.Crash()
	s.commit(s.a, 100)
	s.trim(s.a, 20, s.a, s.b)
	last := s.Committed()
	s.c.Start()
	s.Run(time.Second)
	s.b.Crash()

	s.c.Force()
	s.Run(2 * s.RestartWait)
	s.waitsFor(s.c, "this disk was starting afresh")
	s.b.Start()
	s.awaitServing(s.c)
	s.expect(s.Committed() == last+1, "c has got the rest from b")
}

func TestResyncGainsOnAWriterThatFillsEverySync(t *testing.T) {
	s := begin(t, 3)
	s.c.Crash()
	// Each disk syncs once a round, and c is as quick as the others.
	round := func() {
		for _, n := range s.Nodes {
			n.WritesHang = true
		}
		for range 4 {
			s.a.Propose(protocol.MaxBatchBytes * 11 / 16)
		}
		s.Settle()
		s.Run(50 * time.Millisecond)
		s.a.Partition(s.b, s.c)
		for _, n := range s.Nodes {
			n.WritesHang = false
		}
		s.Settle()
		s.a.Reconnect(s.b, s.c)
	}
	round()
	s.c.Start()
	for rounds := 0; s.set() != "{a, b, c}"; rounds++ {
		s.expect(rounds < 12, "c catches up")
		round()
	}
}

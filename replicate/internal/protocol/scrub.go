package protocol

import (
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// firstScrubDelay keeps a scrub out of the way of a node that has just started.
const firstScrubDelay = 5 * time.Minute

// scrub reads the committed log from the disk now and then, so that damage is
// found while other nodes still have good copies.
type scrub struct {
	m     *Machine
	dueAt time.Duration
	// remaining is what the pass has yet to read. It is nil between passes.
	remaining *block.Range
	loading   bool
	allowance allowance
	passes    uint64
}

func (s *scrub) tick(elapsed time.Duration) {
	m := s.m
	s.allowance.earn(m.options.ScrubBytesPerSecond, elapsed)
	if s.remaining == nil && m.options.ScrubInterval > 0 && m.now >= s.dueAt {
		s.remaining, s.dueAt = &block.Range{Through: m.log.committed}, m.now+m.options.ScrubInterval
	}
}

func (s *scrub) advance() {
	if s.remaining == nil || s.loading || s.allowance < 0 {
		return
	}
	if s.remaining.From = max(s.remaining.From, s.m.log.Base.First); s.remaining.From > s.remaining.Through {
		s.remaining = nil
		s.passes++
		return
	}
	s.loading = true
	s.m.load(Load{Range: *s.remaining, FromDisk: true, Rate: ScrubRate}, func(extent Extent) {
		s.loading = false
		s.remaining.From += extent.Count()
		s.allowance -= allowance(extent.Bytes())
	})
}

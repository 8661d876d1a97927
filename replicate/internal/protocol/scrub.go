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
	// rest is what the pass has yet to read. It is nil between passes.
	rest      *block.Range
	loading   bool
	allowance allowance
	passes    uint64
}

func (s *scrub) tick(elapsed time.Duration) {
	m := s.m
	s.allowance.earn(m.options.ScrubBytesPerSecond, elapsed)
	if s.rest == nil && m.options.ScrubInterval > 0 && m.now >= s.dueAt {
		s.rest, s.dueAt = &block.Range{Through: m.log.committed}, m.now+m.options.ScrubInterval
	}
}

func (s *scrub) advance() {
	if s.rest == nil || s.loading || s.allowance < 0 {
		return
	}
	if s.rest.From = max(s.rest.From, s.m.log.Base.First); s.rest.From > s.rest.Through {
		s.rest = nil
		s.passes++
		return
	}
	s.loading = true
	s.m.load(Load{Range: *s.rest, FromDisk: true, Rate: ScrubRate}, func(extent Extent) {
		s.loading = false
		s.rest.From += extent.Count()
		s.allowance -= allowance(extent.Bytes())
	})
}

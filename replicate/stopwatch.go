package replicate

import (
	"slices"
	"time"
)

// stopwatch times a Writer's blocks. With no report it reads no clock.
type stopwatch struct {
	report func(time.Duration)
	// running has the blocks that are not committed yet, in order.
	running []timedBlock
}

type timedBlock struct {
	number uint64
	since  time.Time
}

// start does nothing for a block that is being timed.
func (s *stopwatch) start(block uint64) {
	if s.report != nil && (len(s.running) == 0 || s.running[len(s.running)-1].number < block) {
		s.running = append(s.running, timedBlock{block, time.Now()})
	}
}

func (s *stopwatch) stop(committed uint64) {
	done := 0
	for ; done < len(s.running) && s.running[done].number <= committed; done++ {
		s.report(time.Since(s.running[done].since))
	}
	s.running = slices.Delete(s.running, 0, done)
}

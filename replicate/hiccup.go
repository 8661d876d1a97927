package replicate

import (
	"sync"
	"time"
)

const (
	// hiccupGrace is how long reads must have failed before their blocks count as lost.
	hiccupGrace = time.Minute
	// hiccupMemory is the pause after which a failed read starts a new spell.
	hiccupMemory = 10 * time.Minute
)

// hiccups tells a disk that refuses reads for a moment from one with a bad
// sector. The first must cost no message, even where there is no other copy.
type hiccups struct {
	mu          sync.Mutex
	refusals    uint64
	began, last time.Time
}

// mayPass takes the count of all the reads that the disk has refused.
func (h *hiccups) mayPass(refusals uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if refusals != h.refusals {
		if time.Since(h.last) > hiccupMemory {
			h.began = time.Now()
		}
		h.refusals, h.last = refusals, time.Now()
	}
	return time.Since(h.began) < hiccupGrace
}

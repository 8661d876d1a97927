package replicate

import (
	"sync"
	"time"
)

const (
	// readFailureGrace is how long reads must have failed before their blocks count as lost.
	readFailureGrace = time.Minute
	// readFailureMemory is the pause after which a failed read starts a new spell.
	readFailureMemory = 10 * time.Minute
)

// readFailures tells a disk that refuses reads for a moment from one with a bad
// sector. The first must cost no message, even where there is no other copy.
type readFailures struct {
	mu          sync.Mutex
	count       uint64
	began, last time.Time
}

// mayBeTransient takes the count of all the reads that have failed so far.
func (f *readFailures) mayBeTransient(count uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if count != f.count {
		if time.Since(f.last) > readFailureMemory {
			f.began = time.Now()
		}
		f.count, f.last = count, time.Now()
	}
	return time.Since(f.began) < readFailureGrace
}

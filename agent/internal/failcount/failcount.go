// Package failcount counts the failures of the service on one node. It reads no clock.
package failcount

import (
	"fmt"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

const (
	// firstRest is how long a node that could not start leaves the job to others.
	// It doubles with each further failure.
	firstRest = 5 * time.Second
	maxRest   = time.Minute
	// maxReasonRunes keeps the heartbeats small.
	maxReasonRunes = 400
)

// Counter's zero value, with the two settings, has counted nothing.
type Counter struct {
	Threshold int
	// Timeout is how long the whole cluster must go without a failure for the count
	// to expire. Were it this node's alone, the service could come back to the
	// first node while the same fault was driving it from the last.
	Timeout time.Duration

	failures   *control.Failures
	quietSince time.Time
	// seen has the time of each peer's last failure, by the peer's clock.
	seen map[string]time.Time
}

// Failures is nil while the count is 0. It is never changed.
func (c *Counter) Failures() *control.Failures { return c.failures }

// Add counts a failure of the running service.
func (c *Counter) Add(now time.Time, reason string) { c.raise(now, reason, 1) }

// AddFatal counts a failure to start, which bars the node at once. It returns
// how long the node should not try again.
func (c *Counter) AddFatal(now time.Time, reason string) (rest time.Duration) {
	c.raise(now, reason, c.Threshold)
	return min(firstRest<<min(c.failures.Count-c.Threshold, 8), maxRest)
}

func (c *Counter) raise(now time.Time, reason string, toAtLeast int) {
	count := toAtLeast
	if c.failures != nil {
		count = max(count, c.failures.Count+1)
	}
	c.failures = &control.Failures{Count: count, Barred: count >= c.Threshold, Last: fmt.Sprintf("%.*s", maxReasonRunes, reason), At: now.UTC()}
	c.quietSince = now
}

// Observe notes the peers' failures, and lets the count expire.
func (c *Counter) Observe(now time.Time, peers []gossip.Peer) {
	seen := map[string]time.Time{}
	for _, peer := range peers {
		if theirs := peer.Report.Failures; theirs != nil {
			if seen[peer.Name] = theirs.At; !theirs.At.Equal(c.seen[peer.Name]) {
				c.quietSince = now
			}
		}
	}
	if c.seen = seen; now.Sub(c.quietSince) >= c.Timeout {
		c.Clear()
	}
}

// Clear sets the count to 0.
func (c *Counter) Clear() { c.failures = nil }

package server

import (
	"context"
	"fmt"
	"time"

	"github.com/warrenmq/warren/broker/internal/engine"
)

const (
	// probeInterval is how often a blocked client is sent a heartbeat, whatever it asked for.
	probeInterval = time.Second
	// unansweredTimeout stands in for two heartbeats where a blocked client has none.
	unansweredTimeout = 2 * time.Minute
)

// waitOut reads nothing until the alarm is lifted. The client's heartbeats and
// its goodbye are then stuck behind its publishes, so it is written to instead:
// a closed socket answers with a reset, and a dead host not at all.
func (c *connection) waitOut(alarm *engine.Alarm) error {
	c.session.SetBlocked(true)
	defer c.session.SetBlocked(false)

	patience := c.silence
	if patience == 0 {
		patience = unansweredTimeout
	}
	probes := time.NewTicker(probeInterval)
	defer probes.Stop()
	for {
		select {
		case <-alarm.Lifted():
			return nil
		case <-c.life.Done():
			return context.Cause(c.life)
		case <-probes.C:
			if waited := unanswered(c.socket); waited > patience {
				return fmt.Errorf("the blocked client's host has answered nothing for %v", waited)
			}
			select {
			case c.probe <- struct{}{}:
			default: // the writer is busy, which is as good
			}
		}
	}
}

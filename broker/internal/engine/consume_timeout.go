package engine

import (
	"time"

	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// minAckCheckInterval bounds how often a channel's deliveries are gone through.
const minAckCheckInterval = 100 * time.Millisecond

// timeoutOf returns how long d may go unacknowledged.
func (ch *channel) timeoutOf(d *delivery) time.Duration {
	switch {
	case d.consumer != nil && d.consumer.Timeout != settings.Forever:
		return d.consumer.Timeout
	case d.queue.settings.ConsumerTimeout != settings.Forever:
		return d.queue.settings.ConsumerTimeout
	}
	return ch.engine.limits.ConsumerTimeout
}

// checkAcks closes the channel if it has held a delivery for too long.
func (ch *channel) checkAcks() {
	e, next := ch.engine, settings.Forever
	for i := range ch.unacked.deliveries {
		d := &ch.unacked.deliveries[i]
		if d.queue == nil {
			continue
		}
		timeout := ch.timeoutOf(d)
		left := timeout - (e.uptime - d.since)
		if left <= 0 && d.open() {
			ch.fail(wire.Errorf(wire.PreconditionFailed, "delivery acknowledgement on channel %d timed out. Timeout value used: %d ms. "+
				"This timeout value can be configured, see consumers doc guide to learn more", ch.id, timeout.Milliseconds()))
			return
		}
		if left <= 0 { // it has a verdict, which a rollback may take back
			left = timeout
		}
		next = min(next, left)
	}
	e.remind(&ch.ackTimeout, max(next, minAckCheckInterval))
}

// recheckAcks has every channel look at its deliveries' time-outs again.
func (e *Engine) recheckAcks() {
	e.timeoutsChanged = false
	for s := range e.sessions {
		for _, ch := range s.channels {
			if ch.unacked.live > 0 && s.guest == nil {
				e.remind(&ch.ackTimeout, 0)
			}
		}
	}
}

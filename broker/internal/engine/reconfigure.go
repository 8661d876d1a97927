package engine

import (
	"github.com/warrenmq/warren/broker/internal/plan"
	"github.com/warrenmq/warren/broker/internal/settings"
)

// plainSettings are worked out once, since a takeover waits for those of every queue.
var plainSettings = settings.ForQueue(nil, nil)

// reconfigureQueue makes q.policy take effect. It is called under the lock once
// a queue is made or loaded, and whenever its policy may have changed. A flush
// follows. As in RabbitMQ, a message keeps the deadline that it was given.
func (e *Engine) reconfigureQueue(q *liveQueue) {
	old, wish := q.settings, plan.Wish{}
	if q.settings = plainSettings; q.Arguments != "" || q.policy.Definition != nil {
		arguments := decodeArguments(q.Arguments)
		q.settings, wish = settings.ForQueue(arguments, q.policy.Definition), plan.WishOf(arguments, q.policy.Definition)
	}
	if e.role != master {
		e.passOnPolicy(q, wish)
	}
	if q.settings.Expires != old.Expires {
		e.markUsed(q)
	}
	if q.settings.ConsumerTimeout != old.ConsumerTimeout && q.unacked > 0 {
		e.timeoutsChanged = true
	}
	e.touch(q)
}

// reconfigureExchange is reconfigureQueue for an exchange.
func (e *Engine) reconfigureExchange(x *exchange) {
	x.alternate = settings.Alternate(decodeArguments(x.Arguments), x.policy.Definition)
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

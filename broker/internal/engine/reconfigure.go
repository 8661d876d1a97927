package engine

// reconfigureQueue makes q.policy take effect. It is called under the lock once
// a queue is made or loaded, and whenever its policy may have changed. A flush follows.
func (e *Engine) reconfigureQueue(q *liveQueue) {}

// reconfigureExchange is reconfigureQueue for an exchange.
func (e *Engine) reconfigureExchange(x *exchange) {}

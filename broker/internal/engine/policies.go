package engine

import "github.com/warrenmq/warren/broker/internal/policy"

func (e *Engine) loadPolicies() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, v := range e.vhosts {
		for _, x := range v.exchanges {
			e.applyExchangePolicy(x, policy.Matches{})
		}
		for _, q := range v.queues {
			e.applyQueuePolicy(q, policy.Matches{})
		}
	}
	e.flush()
	return nil
}

func (e *Engine) applyQueuePolicy(q *liveQueue, _ policy.Matches)   { e.reconfigureQueue(q) }
func (e *Engine) applyExchangePolicy(x *exchange, _ policy.Matches) { e.reconfigureExchange(x) }

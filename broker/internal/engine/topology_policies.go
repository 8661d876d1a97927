package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/internal/plan"
	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// matched is the policies of a set that match each of some names.
type matched map[string]policy.Matches

func (e *Engine) loadPolicies() error {
	for _, stored := range e.catalog.Policies {
		p, err := compileStored(stored)
		if err != nil {
			return err
		}
		v := e.vhosts[stored.Vhost]
		v.policies.Store(v.policies.Load().With(p))
	}
	for _, v := range e.vhosts {
		e.applyPolicies(v, e.matchLeniently(v.policies.Load(), v.names()))
	}
	return nil
}

func compileStored(stored store.Policy) (*policy.Policy, error) {
	p, err := policy.Compile(stored)
	if err != nil {
		return nil, fmt.Errorf("this Warren cannot apply policy '%s' in vhost '%s': %w: upgrade this node", stored.Name, stored.Vhost, err)
	}
	return p, nil
}

// names returns those of the queues and exchanges.
func (v *vhost) names() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(v.queues)), maps.Keys(v.exchanges))
}

// matchLeniently is for when there is nobody to refuse.
func (e *Engine) matchLeniently(set *policy.Set, names []string) matched {
	found := make(matched, len(names))
	for _, name := range names {
		var tooSlow error
		if found[name], tooSlow = set.Match(name); tooSlow != nil {
			e.log.Error("a policy is not applied", "to", name, "error", tooSlow)
		}
	}
	return found
}

func (e *Engine) applyPolicies(v *vhost, found matched) {
	for name, matches := range found {
		if x := v.exchanges[name]; x != nil {
			e.applyExchangePolicy(x, matches)
		}
	}
	for name, matches := range found {
		if q := v.queues[name]; q != nil {
			e.applyQueuePolicy(q, matches)
		}
	}
}

func (e *Engine) applyQueuePolicy(q *liveQueue, matches policy.Matches) {
	old := q.policy
	q.policy = q.policyFrom(matches)
	e.relinkFor(old, q.policy)
	e.reconfigureQueue(q)
}

func (q *liveQueue) policyFrom(matches policy.Matches) policy.Applied {
	target := policy.ClassicQueue
	if len(matches) > 0 && q.declaredType() == "quorum" {
		target = policy.QuorumQueue
	}
	return matches.For(target)
}

func (e *Engine) applyExchangePolicy(x *exchange, matches policy.Matches) {
	old := x.policy
	x.policy = matches.For(policy.Exchange)
	e.relinkFor(old, x.policy)
	e.reconfigureExchange(x)
}

func (q *liveQueue) declaredType() string {
	if decodeArguments(q.Arguments)["x-queue-type"] == "quorum" {
		return "quorum"
	}
	return "classic"
}

// giveDefaultType adds the virtual host's type to a declaration that has none
// and could have it. An older queue of another type can still be declared as before.
func (e *Engine) giveDefaultType(v *vhost, m *wire.QueueDeclare) {
	giveType(e.catalog.Vhosts[v.name].DefaultQueueType, v.queues[m.Queue], m)
}

func giveType(usual string, q *liveQueue, m *wire.QueueDeclare) {
	if usual != "quorum" || m.Arguments["x-queue-type"] != nil {
		return
	}
	if m.Queue != "" && m.Durable && !m.Exclusive && !m.AutoDelete && (q == nil || q.declaredType() == "quorum") {
		m.Arguments["x-queue-type"] = "quorum"
	}
}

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

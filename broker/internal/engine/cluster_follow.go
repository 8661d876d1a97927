package engine

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/store"
)

// This file keeps a follower's topology in step with what home has committed.
// It passes over an entry that names something unknown, which damage may have taken.

// StartFollower returns a front with no definitions yet.
func StartFollower(scratch Volume, node Node, limits Limits, log *slog.Logger) *Engine {
	e := newEngine(follower, limits, log)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.join(node, scratch)
	e.shares = true
	e.attend()
	e.run("ask for the definitions", e.answerRefreshes)
	return e
}

// Learn takes the entries that have changed the definitions up to a block of home. One goroutine calls it.
func (e *Engine) Learn(feed []byte, through uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for change, entry := range store.Changes(feed) {
		if e.phase == stopped {
			return
		}
		e.catalog.ApplyAhead(entry)
		if err := e.learn(change); err != nil {
			e.fail(err)
		}
	}
	if e.learnt = through; len(feed) > 0 {
		e.refreshed.notify()
		e.flush()
	}
	e.learning.notify()
}

func (e *Engine) learn(change store.Change) error {
	switch c := change.(type) {
	case store.Vhost:
		if e.vhosts[c.Name] == nil {
			e.addVhost(c.Name)
		}
	case store.VhostDeleted:
		if v := e.vhosts[c.Name]; v != nil {
			e.dropVhost(v)
		}
	case store.UserDeleted:
		e.evictUser(c.Name)
	case store.RightsChanged:
		e.refreshRights(c.User)
	case store.Policy:
		p, err := compileStored(c)
		if err == nil {
			e.learnPolicies(c.Vhost, func(set *policy.Set) *policy.Set { return set.With(p) })
		}
		return err
	case store.PolicyDeleted:
		e.learnPolicies(c.Vhost, func(set *policy.Set) *policy.Set { return set.Without(c.PolicyName) })
	case store.Exchange:
		return e.learnExchange(c)
	case store.ExchangeDeleted:
		if x := e.exchangeNamed(c.Vhost, c.Name); x != nil {
			e.deleteExchange(x)
		}
	case store.QueueDefinition:
		e.learnQueue(c)
	case store.QueueDeleted:
		e.learnDeletion(c.ID)
	case store.Bound:
		e.learnBinding(c)
	case store.MirroringChanged:
		e.moves++
	}
	return nil
}

func (e *Engine) exchangeNamed(vhost, name string) *exchange {
	if v := e.vhosts[vhost]; v != nil {
		return v.exchanges[name]
	}
	return nil
}

// matchUnlocked lets go of the lock, if there is any pattern to try.
func (e *Engine) matchUnlocked(set *policy.Set, names ...string) (found matched) {
	if set != nil {
		e.unlocked(func() { found = e.matchLeniently(set, names) })
	}
	return found
}

func (e *Engine) learnPolicies(vhost string, change func(*policy.Set) *policy.Set) {
	if v := e.vhosts[vhost]; v != nil {
		next := change(v.policies.Load())
		found := e.matchUnlocked(next, v.names()...)
		v.policies.Store(next)
		e.applyPolicies(v, found)
	}
}

func (e *Engine) learnExchange(definition store.Exchange) error {
	v := e.vhosts[definition.Vhost]
	if v == nil || v.exchanges[definition.Name] != nil {
		return nil
	}
	found := e.matchUnlocked(v.policies.Load(), definition.Name)
	err := v.loadExchange(definition)
	e.applyExchangePolicy(v.exchanges[definition.Name], found[definition.Name])
	return err
}

func (e *Engine) learnQueue(definition store.QueueDefinition) {
	v := e.vhosts[definition.Vhost]
	if v == nil || definition.Hidden() {
		return
	}
	found := e.matchUnlocked(v.policies.Load(), definition.Name)
	for _, former := range [...]*liveQueue{v.queues[definition.Name], e.queues[definition.ID]} {
		if former != nil && !former.deleted {
			e.dropQueue(former)
		}
	}
	q := e.listQueue(v, definition)
	q.recorded = true
	e.applyQueuePolicy(q, found[q.Name])
	e.placeExclusive(q)
}

func (e *Engine) learnDeletion(id store.QueueID) {
	q := e.queues[id]
	if q == nil {
		return
	}
	// Its owner would go on using a name that no longer leads anywhere.
	e.evictOwner(q)
	e.dropQueue(q)
}

func (e *Engine) evictOwner(q *liveQueue) {
	if q.owner != nil {
		e.evict(fmt.Sprintf("exclusive %v was deleted while this node was out of touch", q), func(s *Session) bool { return s == q.owner })
	}
}

func (e *Engine) learnBinding(b store.Bound) {
	var to *destination
	if q := e.queues[b.Queue]; q != nil {
		to, b.To.Vhost = &q.destination, q.Vhost
	} else if x := e.exchangeNamed(b.To.Vhost, b.To.Name); x != nil && b.Queue == 0 {
		to = &x.destination
	}
	switch x := e.exchangeNamed(b.To.Vhost, b.Exchange); {
	case x == nil || to == nil || to.has(b.Binding) == b.Made:
	case b.Made:
		x.bind(to, b.Binding)
	default:
		e.unbind(x, to, b.Binding)
	}
}

// Promote makes a follower home's primary, with its clients connected. It must have learnt
// all that home's store has. After an error it has stopped, and Start may take its place.
func (e *Engine) Promote(home Volume) error {
	mended := home.Store.Mend()
	e.mu.Lock()
	defer e.mu.Unlock()
	if mended || e.phase != serving || e.quiesced {
		e.fail(errors.New("it starts afresh as the active"))
		return errNotServing
	}
	e.role, e.catalog, e.view.Isolated, e.spooling = leader, home.Store.Fork(), false, e.spoolNeeded
	e.takeOverHome(home)
	e.refreshed.notify()
	e.learning.notify()
	e.opened(peer.Site{Home: true})
	return nil
}

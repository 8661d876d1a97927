package engine

import (
	"context"
	"time"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/store"
)

// This file tells a federated queue's links when to fetch messages.

const (
	// demandPatience is how long an engine watches a queue, after which it may be elsewhere.
	demandPatience = 5 * time.Second
	demandRetry    = 100 * time.Millisecond
)

// wantsMore reports whether its consumers have room for more than it has. Those of negative priority, as a link's is, do not count.
func (q *liveQueue) wantsMore() bool {
	unclaimed := q.Ready()
	for _, c := range q.consumers.members {
		if c.Priority < 0 {
			continue
		}
		if unclaimed -= c.room(); unclaimed < 0 {
			return true
		}
	}
	return false
}

// watchDemand reports whether that has come about in time, with the queue still here.
func (e *Engine) watchDemand(ctx context.Context, q *liveQueue, wanted bool) bool {
	ctx, cancel := context.WithTimeout(ctx, demandPatience)
	defer cancel()
	err := e.awaitOn(ctx, &q.dispatched, func() bool { return q.away || q.deleted || q.wantsMore() == wanted })
	return err == nil && !q.away && !q.deleted
}

// DemandQuery asks to be told when a queue does or does not want more.
type DemandQuery struct {
	Queue  store.QueueID
	Wanted bool
}

// Demand is watchDemand for the active.
func (r nodeService) Demand(query DemandQuery, came *bool) error {
	e := r.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	q := e.queues[query.Queue]
	*came = q != nil && e.watchDemand(e.life, q, query.Wanted)
	return nil
}

// AwaitDemand takes a queue whose master does not answer to want nothing.
func (s linkSite) AwaitDemand(ctx context.Context, vhost, name string, wanted bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ctx.Err() == nil && s.phase != stopped {
		q, err := s.findQueue(vhost, name)
		if err != nil {
			return err
		}
		watch := s.watchDemand
		if q.away {
			watch = s.askDemand
		}
		if watch(ctx, q, wanted) {
			return nil
		}
		s.unlocked(func() { pause(ctx, demandRetry) })
	}
	return context.Canceled
}

func (e *Engine) askDemand(ctx context.Context, q *liveQueue, wanted bool) (came bool) {
	ctx, cancel := context.WithTimeout(ctx, demandPatience+askNodesPatience)
	defer cancel()
	site, _ := e.siteOf(q)
	greeting, query := e.greeting(peer.Inquire, site), DemandQuery{q.ID, wanted}
	var err error
	e.unlocked(func() { came, err = peer.Ask[bool](ctx, e.node.Dial, greeting, "Demand", query) })
	return came || err != nil && !wanted
}

package engine

import (
	"context"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/store"
)

// This file is the spool: a volume on one disk, where a node in a minority confirms
// publishes. It holds only transit queues. Publishes go on to it until it is empty,
// so that none overtakes those that it has.

func (e *Engine) spoolSite() peer.Site { return peer.Site{Host: e.self, Spool: true} }

// AwaitSpool returns once the front needs a spool.
func (e *Engine) AwaitSpool(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.awaitOn(ctx, &e.spoolWanted, func() bool { return e.spoolNeeded && e.phase != stopped })
}

// RunSpool uses a volume as the spool. It returns nil once that is empty and no longer needed.
func (e *Engine) RunSpool(ctx context.Context, on Volume) error {
	spool := e.newMaster(on, func(spool *Engine) { spool.isSpool = true })
	defer spool.Stop(errNotServing)
	ctx, cancel := spool.whileAlive(ctx)
	defer cancel()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.spool = spool
	defer func() { e.spool = nil }()
	e.opened(peer.Site{Spool: true})
	for {
		err := e.await(ctx, func() bool {
			l := e.bySite[e.spoolSite()]
			return !e.view.Isolated && (l == nil || len(l.entries) == 0)
		})
		spooled := e.spooled
		if err == nil {
			e.unlocked(func() { err = spool.AwaitTransit(ctx) })
		}
		if err != nil {
			return context.Cause(ctx)
		}
		if e.spooled == spooled && !e.view.Isolated {
			if l := e.bySite[e.spoolSite()]; l != nil { // nothing more may reach a spool that is to be removed
				l.close()
			}
			e.spooling, e.spoolNeeded = false, false
			e.flush()
			return nil
		}
	}
}

// spoolQueues returns the transit queues for a message. One that was already on
// its way to some queues keeps those, and its numbers there.
func (e *Engine) spoolQueues(label *peer.Label) (queues []*liveQueue) {
	name := transitName{Transit: store.Transit{Spooled: true}, on: e.home, vhost: string(label.Vhost)}
	if len(label.Targets) == 0 {
		return append(queues, e.transitQueue(name))
	}
	for _, t := range label.Targets {
		name.Origin, name.name = label.Stream, string(t.Name)
		q := e.transitQueue(name)
		q.arriving, queues = store.Receipt{Number: t.Number}, append(queues, q)
	}
	return queues
}

// Spooled counts the messages that only this node's spool has.
func (e *Engine) Spooled() (messages int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.spool == nil {
		return 0
	}
	e.spool.mu.Lock()
	defer e.spool.mu.Unlock()
	for _, l := range e.spool.transits.lines {
		for _, q := range l.queues {
			messages += q.Ready()
		}
	}
	return messages
}

package engine

import (
	"github.com/warrenmq/warren/broker/internal/store"
)

// takeOverHome has a front begin to lead. The definitions on home must be the live topology already.
func (e *Engine) takeOverHome(home Volume) {
	e.attach(e.home, "home", home)
	e.tick()
	e.startSteering()
	e.adoptTransits(e.home)
	for id, stored := range home.Store.Queues {
		if q := e.queues[id]; q != nil && !q.deleted {
			e.takeOverQueue(q, stored)
		} else if !stored.Hidden() { // this engine has deleted it, and had yet to say so
			e.append(e.home, store.AppendDeleteQueue(e.entry[:0], id), nil)
		}
	}
	if !e.shares {
		e.dropTransientExchanges()
	} else {
		e.attend()
	}
	e.caller.Aim(e.homeSite())
	e.moves++
	e.reconsiderAll()
	e.relink()
	e.flush()
}

func (e *Engine) takeOverQueue(q *liveQueue, stored *store.Queue) {
	m, mirrored := e.catalog.Mirrored[q.ID]
	if mirrored {
		e.planner.Count(m, +1)
		e.mirrorable[q] = struct{}{}
	}
	if mirrored && m.Stage == store.Filling { // the move was the last primary's
		e.unmirror(q)
		mirrored = false
	}
	switch {
	case mirrored && !stored.Index.Blank(): // and so was one the other way
		e.append(e.home, store.AppendClear(e.entry[:0], q.ID), nil)
	case mirrored, q.Exclusive() && e.shares:
	case q.Lasting():
		e.claim(q)
	default: // its messages were on the last primary's scratch
		e.deleteQueue(q)
	}
}

func (e *Engine) dropTransientExchanges() {
	for _, v := range e.vhosts {
		for _, x := range v.exchanges {
			if x.Transient {
				e.deleteExchange(x)
			}
		}
	}
}

// shareDefinitions puts the transient definitions on home, for other nodes to route by.
func (e *Engine) shareDefinitions() {
	if e.shares {
		return
	}
	e.shares = true
	for _, v := range e.vhosts {
		var destinations []*destination
		for _, x := range v.exchanges {
			if destinations = append(destinations, &x.destination); !x.recorded {
				x.recorded = true
				e.append(e.home, store.AppendExchange(e.entry[:0], x.Exchange), nil)
			}
		}
		for _, q := range v.queues {
			if destinations = append(destinations, &q.destination); !q.recorded {
				q.recorded = true
				e.append(e.home, store.AppendQueue(e.entry[:0], q.QueueDefinition), nil)
			}
		}
		for _, to := range destinations {
			for b := range to.bindings {
				if x := v.exchanges[b.Exchange]; x.Transient || !to.lasting() {
					e.recordBinding(x, to, b, true)
				}
			}
		}
	}
	e.attend()
}

// spreadCommit has the replicas told at once that a definition is committed, and not by the next heartbeat.
func (e *Engine) spreadCommit() {
	if definedAt := e.home.Store.DefinedAt(); definedAt > e.spread {
		e.spread = definedAt
		e.home.Writer.Barrier()
	}
}

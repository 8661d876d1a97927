package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
)

// QueueState is what only the engine that has a queue knows.
type QueueState struct {
	Messages, Ready, Unacked, Consumers int
	ReadyBytes, Keys                    int64
	Duplicates                          uint64
	ExclusiveTag, OwnerPID              string
	// Single is the tag of the single active consumer, as the engine knows it.
	Single string
	// Waiting says why a master can commit nothing, and Syncs how far its mirrors' copies have come.
	Waiting string
	Syncs   map[string]admin.Sync
}

func (q *liveQueue) state() QueueState {
	s := QueueState{Messages: q.held(), Ready: q.Ready(), Unacked: q.unacked, Consumers: len(q.consumers.members), ReadyBytes: q.ReadyBytes()}
	s.Keys, s.Duplicates = q.keyCount(), q.duplicates
	if q.owner != nil {
		s.OwnerPID = q.owner.client.Peer.Describe().PID
	}
	if consumers := q.consumers.members; len(consumers) > 0 && consumers[0].exclusive {
		s.ExclusiveTag = consumers[0].tag
	}
	if q.single != nil {
		s.Single = q.single.tag
	}
	return s
}

// Holdings are a node's queues that home's primary does not have, and the tags of its clients' subscriptions.
type Holdings struct {
	Queues map[store.QueueID]QueueState
	Tags   map[string]string
	// Traffic is that of a follower's clients, with queues anywhere.
	Traffic map[store.QueueID]*admin.MessageStats
}

func newHoldings() Holdings {
	return Holdings{map[store.QueueID]QueueState{}, map[string]string{}, map[store.QueueID]*admin.MessageStats{}}
}

func (h Holdings) stateOf(q *liveQueue) QueueState {
	if q.away {
		return h.Queues[q.ID]
	}
	return q.state()
}

// Holdings is of one queue, or for zero of all.
func (r nodeService) Holdings(only store.QueueID, held *Holdings) error {
	e := r.engine
	*held = newHoldings()
	e.mu.Lock()
	e.tick()
	masters := slices.Collect(maps.Values(e.masters))
	for id, q := range e.queues {
		if e.role != follower || only != 0 && only != id {
			continue
		}
		if !q.away {
			held.Queues[id] = q.state()
		}
		if stats := e.statsIfAny(&q.tally); stats != nil {
			held.Traffic[id] = stats
		}
	}
	for t := range e.taps {
		if s := t.subscription; s != nil && s.exclusive {
			held.Tags[s.name] = s.tag
		}
	}
	e.mu.Unlock()
	for _, m := range masters {
		m.addHolding(only, held)
	}
	return nil
}

func (e *Engine) addHolding(only store.QueueID, held *Holdings) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for id, q := range e.queues {
		if e.phase == stopped || only != 0 && only != id {
			return
		}
		state, status := q.state(), e.home.Blocks.Status()
		state.Waiting, state.Syncs = status.Waiting, map[string]admin.Sync{}
		for node, resync := range status.Resync {
			state.Syncs[node] = admin.Sync(resync)
		}
		held.Queues[id] = state
	}
}

// holdings asks nobody unless a queue may be away.
func (e *Engine) holdings(ctx context.Context, only store.QueueID) Holdings {
	all := newHoldings()
	if e.sharing() {
		for _, held := range askNodes[Holdings](ctx, e, "Holdings", only) {
			maps.Copy(all.Queues, held.Queues)
			maps.Copy(all.Tags, held.Tags)
			for id, stats := range held.Traffic {
				all.Traffic[id] = sumStats(all.Traffic[id], stats)
			}
		}
	}
	return all
}

package store

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
)

// Manifest is a backup's list of messages: a snapshot, and which of its messages have been
// found so far, in about a byte for each. Applying blocks to it gathers where they lie, in far more.
type Manifest struct {
	*Store
	found map[manifestPage]*[pageSlots / 64]uint64
}

type manifestPage struct {
	queue QueueID
	first Seq
}

// NewManifest returns a manifest with no message found yet.
func NewManifest(snapshot []byte) (*Manifest, error) {
	s := New(nil, 0)
	s.gatherThrough = math.MaxUint64
	if err := s.applyAll(snapshot); err != nil {
		return nil, fmt.Errorf("read the definitions: %w", err)
	}
	if !s.Founded {
		return nil, errors.New("the definitions name no format")
	}
	return &Manifest{s, map[manifestPage]*[pageSlots / 64]uint64{}}, nil
}

// Has reports whether the snapshot has a message at that place.
func (m *Manifest) Has(t Target) bool {
	q := m.Queues[t.Queue]
	return q != nil && q.Index.LaneOf(t.Seq).has(t.Seq)
}

// MarkFound notes that a message has been found, and reports whether that is the first time.
func (m *Manifest) MarkFound(t Target) (first bool) {
	if m.isFound(t.Queue, t.Seq) {
		return false
	}
	at := manifestPage{t.Queue, t.Seq &^ (pageSlots - 1)}
	if m.found[at] == nil {
		m.found[at] = new([pageSlots / 64]uint64)
	}
	m.found[at][t.Seq%pageSlots/64] |= 1 << (t.Seq % 64)
	return true
}

func (m *Manifest) isFound(queue QueueID, seq Seq) bool {
	words := m.found[manifestPage{queue, seq &^ (pageSlots - 1)}]
	return words != nil && words[seq%pageSlots/64]&(1<<(seq%64)) != 0
}

// Missing yields, for each queue that has any, the messages and then the keys that have not been found.
func (m *Manifest) Missing() iter.Seq2[*Queue, []Span] {
	return func(yield func(*Queue, []Span) bool) {
		for _, id := range slices.Sorted(maps.Keys(m.Queues)) {
			var absent []Span
			for lane := range m.Queues[id].Index.AllLanes {
				for _, span := range lane.spans() {
					for seq := span.From; seq < span.To; seq++ {
						if !m.isFound(id, seq) {
							absent = Extend(absent, seq)
						}
					}
				}
			}
			if len(absent) > 0 && !yield(m.Queues[id], absent) {
				return
			}
		}
	}
}

// Prune leaves what holds in any cluster. It drops the mode, the definitions that do not
// last, empty transit queues, and the account of each volume with what home has of its queue.
func (m *Manifest) Prune() {
	for id, q := range m.Queues {
		if mirror, mirrored := m.Mirrored[id]; !q.Lasting() || q.InTransit() && q.Index.Lane(0).Len() == 0 {
			m.deleteQueue(id)
		} else if mirrored && mirror.Stage != Filling {
			q.Index.apply(kindClear, nil)
		}
	}
	for name, x := range m.Exchanges {
		if x.Transient {
			m.deleteExchange(name)
		}
	}
	clear(m.Mirrored)
	clear(m.Forced)
	m.ActiveActive = false
	m.invalidateDefinitions()
}

// Graft adds to a pruned manifest of home what a queue's own volume lists. It returns
// the ids here by those there, which differ for transit queues.
func (m *Manifest) Graft(queue QueueID, from *Manifest) (map[QueueID]QueueID, error) {
	ids := map[QueueID]QueueID{}
	for _, id := range slices.Sorted(maps.Keys(from.Queues)) { // transit queues are emptied in this order
		q := from.Queues[id]
		definition := q.QueueDefinition
		if q.InTransit() {
			definition.ID = m.LastQueueID + 1
			m.declare(definition)
		} else if id != queue {
			continue
		}
		ids[id], q.Index.queue = definition.ID, definition.ID
		lanes := q.Index.appendLanes(nil, true)
		q.Index.queue = id
		if err := m.applyAll(lanes); err != nil {
			return nil, err
		}
	}
	m.invalidateDefinitions()
	return ids, nil
}

// SetMode makes the manifest that of a cluster in the given mode.
func (m *Manifest) SetMode(activeActive bool) {
	m.ActiveActive = activeActive
	m.invalidateDefinitions()
}

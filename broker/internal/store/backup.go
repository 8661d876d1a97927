package store

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
)

// This file is for those who read messages out of blocks without replaying them.

// Posting is an enqueue or a move.
type Posting struct {
	Targets []Target
	Message
	// Moved is set for a move, and Staged for an entry in a group.
	Moved, Staged bool
}

// Visitor is what Walk shows entries to. Any of its functions may be nil.
type Visitor struct {
	Posting func(*Posting) error
	Chunk   func(upload, number uint64, piece []byte) error
	Queue   func(QueueDefinition)
	Mark    func(queue QueueID, below Seq)
	// Ungrouped comes before each entry that is not staged, and so ends any open group.
	Ungrouped func(commits bool) error
}

// Walk visits a block's or a snapshot's entries, with bytes that are part of run.
func (v Visitor) Walk(run []byte) error {
	for entries := (scanner{rest: run}); entries.more(); {
		k, fields := entries.entry()
		if fields.err == nil && k&staged == 0 && v.Ungrouped != nil {
			fields.err = v.Ungrouped(k == kindCommit)
		}
		if fields.err == nil {
			v.visit(k&^staged, k&staged != 0, &fields)
		}
		if fields.err != nil {
			return fields.err
		}
	}
	return nil
}

func (v Visitor) visit(k kind, isStaged bool, fields *scanner) {
	switch {
	case (k == kindEnqueue || k == kindMove) && v.Posting != nil:
		if p := fields.posting(); fields.err == nil {
			p.Moved, p.Staged = k == kindMove, isStaged
			fields.err = v.Posting(p)
		}
	case k == kindChunk && v.Chunk != nil:
		if upload, number := fields.number(), fields.number(); fields.err == nil {
			fields.err = v.Chunk(upload, number, fields.rest)
		}
	case k == kindQueue && v.Queue != nil:
		v.Queue(fields.queue())
	case k == kindMark && v.Mark != nil:
		v.Mark(fields.queueID(), fields.seq())
	}
}

func (s *scanner) posting() *Posting {
	s.take(4) // the size of the targets
	p := &Posting{Targets: make([]Target, s.count())}
	for i := range p.Targets {
		p.Targets[i] = s.target()
	}
	p.Message = s.message()
	return p
}

// Salvaged reports whether the store has started without its snapshot. It then takes a move for an enqueue.
func (s *Store) Salvaged() bool { return s.pastUnknown }

// Manifest is a snapshot whose messages are ticked off as they are found, in about a
// byte for each. Applying blocks to it gathers where they lie, in far more.
type Manifest struct {
	*Store
	found map[manifestPage]*[pageSlots / 64]uint64
}

type manifestPage struct {
	queue QueueID
	first Seq
}

// NewManifest returns a roll with no message ticked.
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
func (r *Manifest) Has(t Target) bool {
	q := r.Queues[t.Queue]
	return q != nil && q.Index.LaneOf(t.Seq).has(t.Seq)
}

// MarkFound reports whether the message is found for the first time.
func (r *Manifest) MarkFound(t Target) (first bool) {
	if r.isFound(t.Queue, t.Seq) {
		return false
	}
	at := manifestPage{t.Queue, t.Seq &^ (pageSlots - 1)}
	if r.found[at] == nil {
		r.found[at] = new([pageSlots / 64]uint64)
	}
	r.found[at][t.Seq%pageSlots/64] |= 1 << (t.Seq % 64)
	return true
}

func (r *Manifest) isFound(queue QueueID, seq Seq) bool {
	words := r.found[manifestPage{queue, seq &^ (pageSlots - 1)}]
	return words != nil && words[seq%pageSlots/64]&(1<<(seq%64)) != 0
}

// Missing yields, for each queue that has any, the messages and then the keys that are not ticked.
func (r *Manifest) Missing() iter.Seq2[*Queue, []Span] {
	return func(yield func(*Queue, []Span) bool) {
		for _, id := range slices.Sorted(maps.Keys(r.Queues)) {
			var absent []Span
			for lane := range r.Queues[id].Index.AllLanes {
				for _, span := range lane.spans() {
					for seq := span.From; seq < span.To; seq++ {
						if !r.isFound(id, seq) {
							absent = Extend(absent, seq)
						}
					}
				}
			}
			if len(absent) > 0 && !yield(r.Queues[id], absent) {
				return
			}
		}
	}
}

// Prune leaves what holds in any cluster. It drops the mode, the definitions that do not
// last, empty transit queues, and the account of each volume with what home has of its queue.
func (r *Manifest) Prune() {
	for id, q := range r.Queues {
		if m, mirrored := r.Mirrored[id]; !q.Lasting() || q.InTransit() && q.Index.Lane(0).Len() == 0 {
			r.deleteQueue(id)
		} else if mirrored && m.Stage != Filling {
			q.Index.apply(kindClear, nil)
		}
	}
	for name, x := range r.Exchanges {
		if x.Transient {
			r.deleteExchange(name)
		}
	}
	clear(r.Mirrored)
	clear(r.Forced)
	r.ActiveActive = false
	r.invalidateDefinitions()
}

// Graft adds to a pruned roll of home what a queue's own volume lists. It returns
// the ids here by those there, which differ for transit queues.
func (r *Manifest) Graft(queue QueueID, from *Manifest) (map[QueueID]QueueID, error) {
	ids := map[QueueID]QueueID{}
	for _, id := range slices.Sorted(maps.Keys(from.Queues)) { // transit queues are emptied in this order
		q := from.Queues[id]
		definition := q.QueueDefinition
		if q.InTransit() {
			definition.ID = r.LastQueueID + 1
			r.declare(definition)
		} else if id != queue {
			continue
		}
		ids[id], q.Index.queue = definition.ID, definition.ID
		lanes := q.Index.appendLanes(nil, true)
		q.Index.queue = id
		if err := r.applyAll(lanes); err != nil {
			return nil, err
		}
	}
	r.invalidateDefinitions()
	return ids, nil
}

// SetMode makes the roll that of a cluster in the given mode.
func (r *Manifest) SetMode(activeActive bool) {
	r.ActiveActive = activeActive
	r.invalidateDefinitions()
}

package store

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/warrenmq/warren/replicate"
)

// Trim lets the head of a volume go. Its snapshot stands in for the entries
// there: it is a run of entries that makes the definitions, and says which
// numbers each queue holds. Where those messages lie is gathered from the
// blocks First to AsOf, and replay goes on from there.
type Trim struct {
	First uint64
	// AsOf is the block after which the snapshot was taken.
	AsOf          uint64
	Snapshot      Chunks
	SnapshotBytes uint64
	// Replaces is set if the snapshot is not of this store, but is to take its place.
	Replaces bool
}

// AppendTrim adds the entry for a trim. A block takes one at most.
func AppendTrim(buf []byte, t Trim) []byte {
	b := begin(buf, kindTrim)
	b.number(t.First)
	b.number(t.AsOf)
	b.chunks(t.Snapshot)
	b.number(t.SnapshotBytes)
	b.flag(t.Replaces)
	return b.end(0)
}

func (s *scanner) trim() Trim { return Trim{s.number(), s.number(), s.chunks(), s.number(), s.flag()} }

func (s *Store) applyTrim(t Trim, block uint64) {
	if block > s.Base.Anchor { // or this store started from it
		s.Base = replicate.Base{First: t.First, Anchor: block}
		s.Superseded = s.Superseded || t.Replaces || s.doubtful
	}
}

// Snapshot returns the store as of block Applied, which must not be in the
// middle of a group. Equal stores give equal bytes.
func (s *Store) Snapshot() []byte {
	return appendSorted(slices.Clone(s.definitions()), s.Queues, func(_ QueueID, q *Queue) []byte { return q.Index.appendLanes(nil, true) })
}

// appendSorted adds the entries for each element of a map.
func appendSorted[K comparable, V any](buf []byte, elements map[K]V, entries func(K, V) []byte) []byte {
	runs := make([][]byte, 0, len(elements))
	for key, value := range elements {
		runs = append(runs, entries(key, value))
	}
	slices.SortFunc(runs, bytes.Compare)
	for _, run := range runs {
		buf = append(buf, run...)
	}
	return buf
}

// definitions returns the entries that make them, which must not be changed.
func (s *Store) definitions() []byte {
	if s.encodedDefinitions == nil { // a busy volume takes several snapshots a second, under its engine's lock
		s.encodedDefinitions = slices.Clip(s.appendDefinitions(nil))
	}
	return s.encodedDefinitions
}

// invalidateDefinitions is for a change to the definitions that no entry has made.
func (s *Store) invalidateDefinitions() { s.saved.room, s.encodedDefinitions = -1, nil }

func (s *Store) appendDefinitions(buf []byte) []byte {
	if s.Founded {
		buf = AppendFormat(buf)
	}
	buf = s.appendCatalog(buf)
	buf = appendSorted(buf, s.Exchanges, func(_ ExchangeName, x Exchange) []byte { return AppendExchange(nil, x) })
	buf = appendSorted(buf, s.ExchangeBindings, func(b ExchangeBinding, _ struct{}) []byte { return AppendBindExchange(nil, b.To, b.Binding) })
	buf = appendSorted(buf, s.Queues, func(id QueueID, q *Queue) []byte {
		return appendSorted(AppendQueue(nil, q.QueueDefinition), q.Bindings, func(b Binding, _ struct{}) []byte { return AppendBind(nil, id, b) })
	})
	for _, loss := range s.Losses {
		buf = appendLoss(buf, kindPastLoss, loss)
	}
	b := begin(buf, kindCounters)
	b.number(uint64(s.LastQueueID))
	b.number(s.LostMessages)
	return b.end(0)
}

// appendLanes adds an entry for each lane: its counters, its counts of returns, and perhaps its messages. The receipts follow.
func (x *Index) appendLanes(buf []byte, withMessages bool) []byte {
	for l := range x.AllLanes {
		b := l.begin(buf)
		b.number(uint64(len(l.returns)))
		for _, item := range l.returned() {
			b.seq(item.Seq)
			b.number(uint64(item.Returns))
		}
		if withMessages {
			b.spans(l.spans())
		}
		buf = b.end(0)
	}
	for entry := range x.streamEntries {
		buf = append(buf, entry...)
	}
	return buf
}

func (l *Lane) begin(buf []byte) builder {
	b := begin(buf, kindLane)
	b.number(uint64(l.index.queue))
	b.seq(l.end)
	b.number(uint64(l.marked))
	return b
}

func (l *Lane) returned() (items []Item) {
	for _, seq := range slices.Sorted(maps.Keys(l.returns)) {
		items = append(items, Item{Seq: seq, Returns: l.returns[seq]})
	}
	return items
}

func (x *Index) applyLane(fields *scanner) {
	end := fields.seq()
	l := x.change(end)
	l.end, l.marked = end, Seq(fields.number())
	if counted := fields.count(); counted > 0 {
		l.returns = make(map[Seq]uint32, counted)
		for range counted {
			seq := fields.seq()
			l.returns[seq] = uint32(fields.number())
		}
	}
	for fields.more() {
		l.addUnplaced(fields.span())
	}
}

// addUnplaced adds messages without knowing where they lie.
func (l *Lane) addUnplaced(span Span) {
	for seq := span.From; seq < span.To; seq++ {
		i, _ := l.add(seq)
		l.pages[i].oldest, l.pages[i].exact = 0, false
	}
}

// ReadTrim returns the trim in block anchor, and its snapshot.
func ReadTrim(from Blocks, anchor uint64) (t Trim, snapshot []byte, err error) {
	var reader Reader
	payload, err := reader.read(from, anchor)
	if err != nil {
		return t, nil, err
	}
	for entries := (scanner{rest: payload}); entries.more(); {
		if k, fields := entries.entry(); k == kindTrim {
			t, err = fields.trim(), fields.err
		}
	}
	if err != nil || t.First == 0 {
		return t, nil, fmt.Errorf("block %d should have a trim entry: %w", anchor, errMalformed)
	}
	for piece, err := range reader.Pieces(from, t.Snapshot, t.SnapshotBytes) {
		if err != nil {
			return t, nil, err
		}
		snapshot = append(snapshot, piece...)
	}
	return t, snapshot, nil
}

// Restore starts a new store from the trim in block anchor. The store is whole once it has applied that block.
func (s *Store) Restore(t Trim, anchor uint64, snapshot []byte) error {
	s.Base = replicate.Base{First: t.First, Anchor: anchor}
	s.Applied, s.gatherThrough = t.First-1, t.AsOf
	if err := s.applyAll(snapshot); err != nil {
		s.err = fmt.Errorf("replay the snapshot of block %d: %w", anchor, err)
	}
	s.definedAt = anchor // the snapshot does not say when, and a node that lags must wait for all of it
	return s.err
}

// gathering reports whether the next block is one that the snapshot has taken
// account of. All that is learnt from it is where the messages lie.
func (s *Store) gathering() bool { return s.Applied < s.gatherThrough }

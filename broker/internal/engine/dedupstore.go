package engine

import (
	"context"
	"slices"

	"github.com/warrenmq/warren/broker/internal/keyspace"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// This file puts the deduplication store's writes on home.

// maxEntrySpans keeps a removal within a quarter of a block.
const maxEntrySpans = 16_384

// Values is the deduplication store's records, ahead of the commit. It has no lock of its own, and
// only Barrier, Await and Throttle are safe for concurrent use.
type Values struct {
	engine *Engine
	writer *replicate.Writer
	lent   store.Values
	// count is that of the records as of the last Append. The engine's lock guards it.
	count int

	// These are the changes since the last Append.
	written []keyspace.Record
	removed []store.Seq

	// Memory that is reused.
	spans []store.Span
	body  []byte
}

// OpenValues succeeds once in an engine's life, and only on the active.
func (e *Engine) OpenValues() (*Values, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase != serving || e.role != leader || e.values != nil {
		return nil, errNotServing
	}
	lent, err := e.home.Store.LendValues(e.home.Blocks)
	if err != nil {
		return nil, err
	}
	e.values = &Values{engine: e, writer: e.home.Writer, lent: lent, count: lent.Table.Len(), removed: lent.Strays}
	return e.values, nil
}

// Table is for reading.
func (v *Values) Table() *keyspace.Table { return v.lent.Table }

// Put writes a record, and gives it its number.
func (v *Values) Put(r keyspace.Record) {
	r.Number = uint64(v.lent.Next)
	v.lent.Next++
	v.written = append(v.written, r)
	_, replaced := v.lent.Table.Put(r)
	v.remove(replaced)
}

// Delete does nothing if there is no such record.
func (v *Values) Delete(name keyspace.Name) { v.remove(v.lent.Table.Delete(name)) }

func (v *Values) remove(number uint64) {
	if number != 0 {
		v.removed = append(v.removed, store.Seq(number))
	}
}

// Append has the changes since the last call take effect together, at the mark that it returns. That is zero
// if there were none. What was put must fit in half a block. After an error the table is not to be read again.
func (v *Values) Append() (replicate.Mark, error) {
	if len(v.written)+len(v.removed) == 0 {
		return replicate.Mark{}, nil
	}
	slices.Sort(v.removed)
	spans := v.spans[:0]
	for _, seq := range v.removed {
		spans = store.Extend(spans, seq)
	}
	mark, err := v.append(spans)
	if v.written, v.removed, v.spans = emptied(v.written), v.removed[:0], spans; cap(v.removed) > maxEntrySpans {
		v.removed, v.spans = nil, nil
	}
	return mark, err
}

func (v *Values) append(removed []store.Span) (replicate.Mark, error) {
	e := v.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase != serving {
		return replicate.Mark{}, errNotServing
	}
	v.count = v.lent.Table.Len()
	entries := e.entry[:0]
	if v.lent.Queue == 0 {
		e.home.lastQueueID++
		v.lent.Queue = e.home.lastQueueID
		entries = store.AppendQueue(entries, store.ValuesQueue(v.lent.Queue))
	}
	for i := range v.written {
		v.body = v.written[i].Append(v.body[:0])
		target := [...]store.Target{{Queue: v.lent.Queue, Seq: store.Seq(v.written[i].Number)}}
		entries = append(store.AppendEnqueue(entries, target[:], &store.Message{BodyBytes: uint64(len(v.body)), Body: v.body}), v.body...)
	}
	switch {
	case len(removed) == 0:
		e.append(e.home, entries, nil)
	case len(removed) <= maxEntrySpans:
		e.append(e.home, store.AppendRemove(entries, v.lent.Queue, removed), nil)
	default:
		e.atomically(func() {
			for some := range slices.Chunk(removed, maxEntrySpans) {
				e.append(e.home, store.AppendRemove(entries, v.lent.Queue, some), nil)
				entries = e.entry[:0]
			}
		})
	}
	return e.home.appended, nil
}

// Barrier returns a mark that is reached once all so far is committed, and this node has shown that it was still the primary.
func (v *Values) Barrier() replicate.Mark { return v.writer.Barrier() }

// Await returns nil only once a mark is reached.
func (v *Values) Await(ctx context.Context, mark replicate.Mark) (err error) {
	for reached := (replicate.Mark{}); err == nil && !reached.Covers(mark); {
		reached, err = v.writer.Wait(ctx, reached)
	}
	return err
}

// Throttle blocks while home has much that is uncommitted.
func (v *Values) Throttle(ctx context.Context) error { return v.writer.Throttle(ctx) }

// hasValues is for an engine that leads home.
func (e *Engine) hasValues() bool {
	if e.values != nil {
		return e.values.count > 0
	}
	for _, q := range e.home.Store.Queues {
		if q.HoldsValues() {
			for lane := range q.Index.AllLanes {
				if lane.Len() > 0 {
					return true
				}
			}
		}
	}
	return false
}

// returnValues follows the engine's end.
func (e *Engine) returnValues() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.values != nil {
		e.values = nil
		e.home.Store.ReclaimValues()
	}
}

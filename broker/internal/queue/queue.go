// Package queue is what the active node knows of one queue beyond the store:
// which messages are ready, which is next, and how far the delivery mark should
// go. It runs ahead of the commit, does no I/O and reads no clock. Its results
// say which entries the caller must append.
package queue

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
)

// Index is the committed part of a queue; see [store.Index].
type Index interface {
	First(from store.Seq) (store.Item, bool)
	End() store.Seq
	Marked() store.Seq
	Len() int
}

// Message is a message that can be handed out.
type Message struct {
	store.Item
	Redelivered bool
}

// Queue is not safe for concurrent use.
type Queue struct {
	index Index

	// Every message below cursor has been handed out or removed. From cursor
	// to end lie the fresh ones, of which the last may not be committed yet.
	cursor, end store.Seq
	fresh       int
	requeued    byNumber

	marked    store.Seq // the mark as appended; the index has it as committed
	inherited store.Seq // the mark that an earlier active left
}

// New takes a queue over: whatever was unacknowledged is ready again.
func New(index Index) *Queue {
	return &Queue{index: index, end: index.End(), fresh: index.Len(), marked: index.Marked(), inherited: index.Marked()}
}

// SetIndex gives a new queue its index, once its declaration has committed.
func (q *Queue) SetIndex(index Index) { q.index = index }

// Ready counts the messages that wait for a consumer, committed or not.
func (q *Queue) Ready() int { return q.fresh + len(q.requeued) }

// Uncommitted reports whether a message or a mark has yet to reach the index.
func (q *Queue) Uncommitted() bool { return q.index.End() < q.end || q.index.Marked() < q.marked }

// Enqueue numbers a new message. If it is within lookahead messages of the
// head, the mark is to ride with it.
func (q *Queue) Enqueue(lookahead int) (seq store.Seq, marked bool) {
	seq, marked = q.end, q.fresh < lookahead
	q.end++
	q.fresh++
	if marked {
		q.marked = q.end
	}
	return seq, marked
}

// Head returns the next message, if it is committed.
func (q *Queue) Head() (Message, bool) {
	if len(q.requeued) > 0 {
		return Message{q.requeued[0], true}, true
	}
	item, ok := q.index.First(q.cursor)
	if ok {
		q.cursor = item.Seq
	}
	return Message{item, item.Seq < q.inherited}, ok
}

// Deliverable reports whether a committed mark covers m.
func (q *Queue) Deliverable(m Message) bool { return m.Seq < q.index.Marked() }

// Pop hands out the message that Head has just returned.
func (q *Queue) Pop() {
	if len(q.requeued) > 0 {
		heap.Pop(&q.requeued)
	} else {
		q.cursor++
		q.fresh--
	}
}

// Requeue puts a message that was handed out back in its old place.
func (q *Queue) Requeue(item store.Item) { heap.Push(&q.requeued, item) }

// RaiseMark returns a new mark to append, if the present one covers no more
// than half of the next lookahead messages.
func (q *Queue) RaiseMark(lookahead int) (store.Seq, bool) {
	want := min(q.end, q.cursor+store.Seq(lookahead))
	if want <= max(q.marked, q.cursor) || q.marked > q.cursor+store.Seq(lookahead/2) {
		return 0, false
	}
	q.marked = want
	return want, true
}

// Purge forgets the ready messages, and returns the spans to remove.
func (q *Queue) Purge() []store.Span {
	slices.SortFunc(q.requeued, func(a, b store.Item) int { return cmp.Compare(a.Seq, b.Seq) })
	var spans []store.Span
	for _, item := range q.requeued {
		spans = store.Extend(spans, item.Seq)
	}
	if q.fresh > 0 {
		spans = append(spans, store.Span{From: q.cursor, To: q.end})
	}
	q.cursor, q.fresh, q.requeued = q.end, 0, nil
	return spans
}

type byNumber []store.Item

func (h byNumber) Len() int           { return len(h) }
func (h byNumber) Less(i, j int) bool { return h[i].Seq < h[j].Seq }
func (h byNumber) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byNumber) Push(item any)     { *h = append(*h, item.(store.Item)) }

func (h *byNumber) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

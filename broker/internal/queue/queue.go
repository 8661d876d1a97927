// Package queue is what the active node knows of one queue beyond the store:
// which messages are ready, which is next, and how far the delivery mark should
// go. It runs ahead of the commit, and reads no clock. Its results
// say which entries the caller must append. It looks only at the head of each
// priority's lane, never further into the index.
package queue

import (
	"container/heap"

	"github.com/warrenmq/warren/broker/internal/store"
)

// Message is a message that can be handed out.
type Message struct {
	store.Item
	Redelivered bool
	Promised    bool // see [Queue.Promise]
}

// Tally counts messages and the bytes of their bodies.
type Tally struct {
	Messages int
	Bytes    int64
}

// Add counts one more message, or with a sign of -1 one fewer.
func (t *Tally) Add(sign int, bodyBytes uint32) {
	t.Messages += sign
	t.Bytes += int64(sign) * int64(bodyBytes)
}

// Queue is not safe for concurrent use.
type Queue struct {
	index *store.Index // the committed part
	lanes []lane       // by priority
	ready Tally
}

// New takes a queue over: whatever was unacknowledged is ready again.
func New(index *store.Index) *Queue {
	q := &Queue{index: index}
	for priority := range index.Lanes() {
		l, stored := q.lane(uint8(priority)), index.Lane(uint8(priority))
		l.end, l.marked, l.inherited = max(l.end, stored.End()), stored.Marked(), stored.Marked()
		l.fresh = Tally{stored.Len(), stored.Bytes()}
		q.ready.Messages += stored.Len()
		q.ready.Bytes += stored.Bytes()
	}
	return q
}

func (q *Queue) lane(priority uint8) *lane {
	for len(q.lanes) <= int(priority) {
		first := store.FirstSeq(uint8(len(q.lanes)))
		q.lanes = append(q.lanes, lane{cursor: first, end: first})
	}
	return &q.lanes[priority]
}

// SetIndex gives a new queue its index, once its declaration has committed.
func (q *Queue) SetIndex(index *store.Index) { q.index = index }

// Index returns the committed part.
func (q *Queue) Index() *store.Index { return q.index }

// Lanes returns a number above every priority that has been used.
func (q *Queue) Lanes() int { return len(q.lanes) }

// Ready counts the messages that wait for a consumer, committed or not.
func (q *Queue) Ready() int { return q.ready.Messages }

// ReadyBytes returns the size of their bodies.
func (q *Queue) ReadyBytes() int64 { return q.ready.Bytes }

// Backlog counts the ready messages that are not promised.
func (q *Queue) Backlog() Tally {
	backlog := q.ready
	for i := range q.lanes {
		backlog.Messages -= q.lanes[i].promised.Messages
		backlog.Bytes -= q.lanes[i].promised.Bytes
	}
	return backlog
}

// Uncommitted reports whether a message or a mark has yet to reach the index.
func (q *Queue) Uncommitted() bool {
	for i := range q.lanes {
		l, stored := &q.lanes[i], q.index.Lane(uint8(i))
		if max(stored.End(), store.FirstSeq(uint8(i))) < l.end || stored.Marked() < l.marked {
			return true
		}
	}
	return false
}

// Enqueue numbers a new message. If it is within lookahead messages of the
// head of its lane, the mark is to ride with it.
func (q *Queue) Enqueue(priority uint8, bodyBytes uint32, lookahead int) (seq store.Seq, marked bool) {
	l := q.lane(priority)
	seq, marked = l.end, l.fresh.Messages < lookahead
	l.end++
	l.fresh.Add(+1, bodyBytes)
	q.ready.Add(+1, bodyBytes)
	if marked {
		l.marked = l.end
	}
	return seq, marked
}

// SkipTo makes seq the number of the next message of its priority, unless that number has been given.
func (q *Queue) SkipTo(seq store.Seq) bool {
	l := q.lane(seq.Priority())
	l.end = max(l.end, seq)
	return l.end == seq
}

// End returns the number of the next message of a priority.
func (q *Queue) End(priority uint8) store.Seq { return q.lanes[priority].end }

// Promise notes that consumers have room for all of a lane's new messages. Were
// it not for the commit they would have been delivered by now, so the wait
// must not make them expire or count against a length limit.
func (q *Queue) Promise(priority uint8) { q.lanes[priority].promised = q.lanes[priority].fresh }

// BreakPromises is for when the consumers have no room after all.
func (q *Queue) BreakPromises() {
	for i := range q.lanes {
		q.lanes[i].promised = Tally{}
	}
}

// HeadOf returns the next message of one lane, or nil unless it is committed.
// It is valid until the next call for that lane.
func (q *Queue) HeadOf(priority uint8) *Message {
	return q.lanes[priority].head(q.index.Lane(priority))
}

// NotBefore returns a time before which the head of a lane does not expire, or
// zero if it never does. Unlike HeadOf, it reads no page of the index.
func (q *Queue) NotBefore(priority uint8) store.Deadline {
	return q.lanes[priority].notBefore(q.index.Lane(priority))
}

// Head is HeadOf the highest lane that has one.
func (q *Queue) Head() *Message {
	for i := len(q.lanes) - 1; i >= 0; i-- {
		if head := q.HeadOf(uint8(i)); head != nil {
			return head
		}
	}
	return nil
}

// Front is Head, except that it passes over no uncommitted message of a higher priority.
func (q *Queue) Front() *Message {
	for i := len(q.lanes) - 1; i >= 0; i-- {
		if !q.lanes[i].empty() {
			return q.HeadOf(uint8(i))
		}
	}
	return nil
}

// Deliverable reports whether a committed mark covers m, and its count of returns is committed.
func (q *Queue) Deliverable(m *Message) bool {
	stored := q.index.Lane(m.Seq.Priority())
	return m.Seq < stored.Marked() && (m.Returns == 0 || m.Returns == stored.Returns(m.Seq))
}

// Pop hands out m, which must be the head of its lane.
func (q *Queue) Pop(m *Message) {
	q.lanes[m.Seq.Priority()].pop(m.Ref.BodyBytes)
	q.ready.Add(-1, m.Ref.BodyBytes)
}

// Requeue puts a message that was handed out back in its old place.
func (q *Queue) Requeue(item store.Item) {
	heap.Push(&q.lanes[item.Seq.Priority()].requeued, item)
	q.ready.Add(+1, item.Ref.BodyBytes)
}

// RaiseMark returns a new mark to append, if a lane's present one covers no
// more than half of its next lookahead messages.
func (q *Queue) RaiseMark(priority uint8, lookahead int) (store.Seq, bool) {
	l := &q.lanes[priority]
	want := min(l.end, l.cursor+store.Seq(lookahead))
	if want <= max(l.marked, l.cursor) || l.marked > l.cursor+store.Seq(lookahead/2) {
		return 0, false
	}
	l.marked = want
	return want, true
}

// Purge forgets the ready messages, and returns the spans to remove.
func (q *Queue) Purge() (spans []store.Span) {
	for i := range q.lanes {
		spans = q.lanes[i].purge(spans)
	}
	q.ready = Tally{}
	return spans
}

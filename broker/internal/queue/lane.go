package queue

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
)

// lane is the ready messages of one priority.
type lane struct {
	// Every message below cursor has been handed out or removed. From cursor
	// to end lie the fresh ones, of which the last may not be committed yet.
	cursor, end store.Seq
	fresh       Tally
	promised    Tally // the first of the fresh ones
	requeued    byNumber
	next        Message // what head returns

	marked    store.Seq // the mark as appended; the index has it as committed
	inherited store.Seq // the mark that an earlier active left
}

func (l *lane) empty() bool { return l.fresh.Messages == 0 && len(l.requeued) == 0 }

func (l *lane) head(stored *store.Lane) *Message {
	m := &l.next
	if len(l.requeued) > 0 {
		*m = Message{Item: l.requeued[0], Redelivered: true}
		return m
	}
	if l.fresh.Messages == 0 || !stored.First(l.cursor, &m.Item) {
		return nil
	}
	l.cursor = m.Seq
	m.Redelivered, m.Promised = m.Seq < l.inherited, l.promised.Messages > 0
	return m
}

func (l *lane) notBefore(stored *store.Lane) store.Deadline {
	if len(l.requeued) > 0 {
		return l.requeued[0].Deadline
	}
	seq, deadline, found := stored.Peek(l.cursor)
	if l.fresh.Messages == 0 || !found {
		return 0
	}
	l.cursor = seq
	return deadline
}

func (l *lane) pop(bodyBytes uint32) {
	if len(l.requeued) > 0 {
		heap.Pop(&l.requeued)
		return
	}
	l.cursor++
	l.fresh.Add(-1, bodyBytes)
	if l.promised.Messages > 0 {
		l.promised.Add(-1, bodyBytes)
	}
}

func (l *lane) purge(spans []store.Span) []store.Span {
	slices.SortFunc(l.requeued, func(a, b store.Item) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, item := range l.requeued {
		spans = store.Extend(spans, item.Seq)
	}
	if l.fresh.Messages > 0 {
		spans = append(spans, store.Span{From: l.cursor, To: l.end})
	}
	l.cursor, l.fresh, l.promised, l.requeued = l.end, Tally{}, Tally{}, nil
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

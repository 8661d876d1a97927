package store

import (
	"slices"
	"sort"
	"sync"
)

const maxRunSlots = 256

// fullRuns passes memory from the head of a busy lane to its tail.
var fullRuns = sync.Pool{New: func() any { return new([maxRunSlots]slot) }}

// Item is a message in a queue.
type Item struct {
	Seq      Seq
	Ref      Ref
	Deadline Deadline
	Returns  uint32 // how often consumers have given it back, in a queue that counts
}

// Index is one queue's messages, in a lane for each priority.
type Index struct {
	lanes []Lane // up to the highest priority that has been used
}

var unusedLane Lane

// Lanes returns a number above every priority that has been used.
func (x *Index) Lanes() int { return len(x.lanes) }

// Lane returns the messages of one priority. It is valid until the next Apply.
func (x *Index) Lane(priority uint8) *Lane {
	if int(priority) >= len(x.lanes) {
		return &unusedLane
	}
	return &x.lanes[priority]
}

func (x *Index) laneOf(seq Seq) *Lane {
	for len(x.lanes) <= int(seq.Priority()) {
		x.lanes = append(x.lanes, Lane{})
	}
	return &x.lanes[seq.Priority()]
}

// Lane is a queue's messages of one priority, by number.
type Lane struct {
	runs    []run  // in order; none is empty
	spare   []slot // a dropped run's memory, for the next run
	returns map[Seq]uint32
	len     int
	bytes   int64
	end     Seq
	marked  Seq
}

type slot struct {
	ref      Ref
	deadline Deadline
}

// run holds the slots of consecutive numbers. A removed one is zero.
type run struct {
	first Seq
	slots []slot
	live  int
}

func (r *run) end() Seq { return r.first + Seq(len(r.slots)) }

// Len returns the number of messages.
func (l *Lane) Len() int { return l.len }

// Bytes returns the size of their bodies.
func (l *Lane) Bytes() int64 { return l.bytes }

// Returns returns what the Item of a message would have.
func (l *Lane) Returns(seq Seq) uint32 {
	if len(l.returns) == 0 {
		return 0
	}
	return l.returns[seq]
}

// End returns a number above that of every message that was ever added.
func (l *Lane) End() Seq { return l.end }

// Marked returns the mark: messages below it may have been delivered.
func (l *Lane) Marked() Seq { return l.marked }

// First finds the first message whose number is at least from.
func (l *Lane) First(from Seq, into *Item) bool {
	for i := l.search(from); i < len(l.runs); i++ {
		r := &l.runs[i]
		for seq := max(from, r.first); seq < r.end(); seq++ {
			if s := &r.slots[seq-r.first]; s.ref.Length != 0 {
				into.Seq, into.Ref, into.Deadline, into.Returns = seq, s.ref, s.deadline, l.Returns(seq)
				return true
			}
		}
	}
	return false
}

// search returns the place of the first run that ends after seq.
func (l *Lane) search(seq Seq) int {
	if len(l.runs) > 0 && l.runs[0].end() > seq {
		return 0
	}
	return sort.Search(len(l.runs), func(i int) bool { return l.runs[i].end() > seq })
}

// add needs seq to be at least End.
func (l *Lane) add(seq Seq, s slot) {
	if n := len(l.runs); n == 0 || l.runs[n-1].end() != seq || len(l.runs[n-1].slots) == maxRunSlots {
		if l.spare == nil && l.len >= maxRunSlots {
			l.spare = fullRuns.Get().(*[maxRunSlots]slot)[:0]
		}
		l.runs = append(l.runs, run{first: seq, slots: l.spare})
		l.spare = nil
	}
	last := &l.runs[len(l.runs)-1]
	last.slots = append(last.slots, s)
	last.live++
	l.len++
	l.bytes += int64(s.ref.BodyBytes)
	l.end = seq + 1
}

func (l *Lane) mark(below Seq) { l.marked = max(l.marked, below) }

func (l *Lane) setReturns(seq Seq, returns uint32) {
	if item := new(Item); !l.First(seq, item) || item.Seq != seq {
		return
	}
	if l.returns == nil {
		l.returns = map[Seq]uint32{}
	}
	l.returns[seq] = returns
}

func (l *Lane) remove(span Span) {
	from := l.search(span.From)
	kept, to := from, from
	for ; to < len(l.runs) && l.runs[to].first < span.To; to++ {
		r := l.runs[to]
		for seq := max(span.From, r.first); seq < min(span.To, r.end()); seq++ {
			if s := &r.slots[seq-r.first]; s.ref.Length != 0 {
				l.bytes -= int64(s.ref.BodyBytes)
				*s = slot{}
				if len(l.returns) > 0 {
					delete(l.returns, seq)
				}
				r.live--
				l.len--
			}
		}
		if r.live == 0 {
			if cap(l.spare) == maxRunSlots {
				fullRuns.Put((*[maxRunSlots]slot)(l.spare[:maxRunSlots]))
			}
			l.spare = r.slots[:0]
		} else {
			l.runs[kept] = r
			kept++
		}
	}
	if kept == 0 && to < len(l.runs) { // draining a backlog must not shift all of it
		clear(l.runs[:to])
		l.runs = l.runs[to:]
	} else {
		l.runs = slices.Delete(l.runs, kept, to)
	}
}

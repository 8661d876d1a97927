package store

import (
	"slices"
	"sort"
)

const maxRunRefs = 256

// Item is a message in a queue.
type Item struct {
	Seq Seq
	Ref Ref
}

// Index is one queue's messages, by number.
type Index struct {
	runs   []run // in order; none is empty
	spare  []Ref // a dropped run's memory, for the next run
	len    int
	end    Seq
	marked Seq
}

// run holds the refs of consecutive numbers. A removed one is zero.
type run struct {
	first Seq
	refs  []Ref
	live  int
}

func (r *run) end() Seq { return r.first + Seq(len(r.refs)) }

// Len returns the number of messages.
func (x *Index) Len() int { return x.len }

// End returns a number above that of every message that was ever added.
func (x *Index) End() Seq { return x.end }

// Marked returns the mark: messages below it may have been delivered.
func (x *Index) Marked() Seq { return x.marked }

// First returns the first message whose number is at least from.
func (x *Index) First(from Seq) (Item, bool) {
	for _, r := range x.runs[x.search(from):] {
		for seq := max(from, r.first); seq < r.end(); seq++ {
			if ref := r.refs[seq-r.first]; ref.Length != 0 {
				return Item{seq, ref}, true
			}
		}
	}
	return Item{}, false
}

// search returns the place of the first run that ends after seq.
func (x *Index) search(seq Seq) int {
	return sort.Search(len(x.runs), func(i int) bool { return x.runs[i].end() > seq })
}

// add needs seq to be at least End.
func (x *Index) add(seq Seq, ref Ref) {
	if n := len(x.runs); n == 0 || x.runs[n-1].end() != seq || len(x.runs[n-1].refs) == maxRunRefs {
		if x.spare == nil && x.len >= maxRunRefs {
			x.spare = make([]Ref, 0, maxRunRefs)
		}
		x.runs = append(x.runs, run{first: seq, refs: x.spare})
		x.spare = nil
	}
	last := &x.runs[len(x.runs)-1]
	last.refs = append(last.refs, ref)
	last.live++
	x.len++
	x.end = seq + 1
}

func (x *Index) remove(span Span) {
	from := x.search(span.From)
	kept, to := from, from
	for ; to < len(x.runs) && x.runs[to].first < span.To; to++ {
		r := x.runs[to]
		for seq := max(span.From, r.first); seq < min(span.To, r.end()); seq++ {
			if ref := &r.refs[seq-r.first]; ref.Length != 0 {
				*ref = Ref{}
				r.live--
				x.len--
			}
		}
		if r.live == 0 {
			x.spare = r.refs[:0]
		} else {
			x.runs[kept] = r
			kept++
		}
	}
	if kept == 0 && to < len(x.runs) { // draining a backlog must not shift all of it
		clear(x.runs[:to])
		x.runs = x.runs[to:]
	} else {
		x.runs = slices.Delete(x.runs, kept, to)
	}
}

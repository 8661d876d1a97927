package store

import (
	"slices"
	"sort"
)

// Lane is a queue's messages of one priority, by number. Its methods may read a
// page from the shelf. If that fails they find nothing, and the store has failed.
type Lane struct {
	index   *Index
	pages   []*page // in order; none is empty
	returns map[Seq]uint32
	len     int
	bytes   int64
	end     Seq
	marked  Seq
}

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

// Start returns the number of the first message, or End if there is none.
func (l *Lane) Start() Seq {
	if seq, _, found := l.Peek(0); found {
		return seq
	}
	return l.end
}

// End returns a number above that of every message that was ever added.
func (l *Lane) End() Seq { return l.end }

// Marked returns the mark: messages below it may have been delivered.
func (l *Lane) Marked() Seq { return l.marked }

// First finds the first message whose number is at least from.
func (l *Lane) First(from Seq, into *Item) bool {
	i, seq := l.seek(from)
	if i == len(l.pages) || !l.open(i) {
		return false
	}
	s := l.pages[i].slot(seq)
	into.Seq, into.Ref, into.Deadline, into.Returns = seq, s.ref, s.deadline, l.Returns(seq)
	return true
}

// Peek is First without reading a page. The message does not expire before
// the deadline that it returns, and never if that is zero.
func (l *Lane) Peek(from Seq) (seq Seq, notBefore Deadline, found bool) {
	i, seq := l.seek(from)
	if i == len(l.pages) {
		return 0, 0, false
	}
	return seq, l.pages[i].soonest, true
}

// seek returns the first message from a number on, and the place of its page.
func (l *Lane) seek(from Seq) (int, Seq) {
	for i := l.search(from); i < len(l.pages); i++ {
		if seq := l.pages[i].next(from); seq < l.pages[i].end() {
			return i, seq
		}
	}
	return len(l.pages), 0
}

// search returns the place of the first page that ends after seq.
func (l *Lane) search(seq Seq) int {
	if len(l.pages) > 0 && l.pages[0].end() > seq {
		return 0
	}
	return sort.Search(len(l.pages), func(i int) bool { return l.pages[i].end() > seq })
}

// open brings a page's slots into memory. Whoever needs one page from the shelf will soon want the next.
func (l *Lane) open(i int) bool {
	p := l.pages[i]
	if p.used = true; p.resident {
		return true
	}
	if i+1 < len(l.pages) {
		l.index.pager.prefetch(l.pages[i+1])
	}
	return l.index.pager.load(p)
}

func (l *Lane) has(seq Seq) bool {
	first, _, found := l.Peek(seq)
	return found && first == seq
}

// add makes seq a message, unless it is one already, and returns the place of its page.
func (l *Lane) add(seq Seq) (i int, added bool) {
	i = len(l.pages) - 1
	if first := seq &^ (pageSlots - 1); i < 0 || l.pages[i].first != first {
		if i = l.search(seq); i == len(l.pages) || l.pages[i].first != first {
			l.pages = slices.Insert(l.pages, i, l.index.pager.newPage(l.index.queue, first))
		}
	}
	if added = l.pages[i].add(seq); added {
		l.len++
		l.index.pager.changed(l.pages[i])
	}
	l.end = max(l.end, seq+1)
	return i, added
}

// put adds a message, or says anew where it lies.
func (l *Lane) put(seq Seq, s slot) {
	i, added := l.add(seq)
	if !l.open(i) {
		return
	}
	p := l.pages[i]
	if !added {
		l.account(p, p.slot(seq), -1)
		p.exact = false
	}
	l.index.pager.fill(p, seq, s)
	l.account(p, s, +1)
}

func (l *Lane) account(p *page, s slot, sign int64) {
	bodyBytes, share := sign*int64(s.ref.BodyBytes), sign*int64(s.share)
	p.bodyBytes, p.share = p.bodyBytes+bodyBytes, p.share+share
	l.bytes += bodyBytes
	l.index.pager.liveBytes += share
}

func (l *Lane) mark(below Seq) { l.marked = max(l.marked, below) }

func (l *Lane) setReturns(seq Seq, returns uint32) {
	if !l.has(seq) {
		return
	}
	if l.returns == nil {
		l.returns = map[Seq]uint32{}
	}
	l.returns[seq] = returns
}

func (l *Lane) remove(span Span) {
	from := l.search(span.From)
	to := from
	for ; to < len(l.pages) && l.pages[to].first < span.To; to++ {
		l.removeFrom(to, span)
	}
	kept := from
	for _, p := range l.pages[from:to] {
		if p.count > 0 {
			l.pages[kept] = p
			kept++
		} else {
			l.bytes -= p.bodyBytes
			l.index.pager.drop(p)
		}
	}
	if kept == 0 && to < len(l.pages) { // draining a backlog must not shift all of it
		clear(l.pages[:to])
		l.pages = l.pages[to:]
	} else {
		l.pages = slices.Delete(l.pages, kept, to)
	}
}

// removeFrom reads no page that it empties, so a purge reads two at most.
func (l *Lane) removeFrom(i int, span Span) {
	p := l.pages[i]
	end := min(span.To, p.end())
	whole := p.next(0) >= span.From && p.next(end) == p.end()
	if !whole && !l.open(i) {
		return
	}
	for seq := p.next(span.From); seq < end; seq = p.next(seq + 1) {
		if !whole {
			l.account(p, p.slot(seq), -1)
		}
		if len(l.returns) > 0 {
			delete(l.returns, seq)
		}
		p.remove(seq)
		l.len--
	}
	l.index.pager.changed(p)
}

// spans lists the numbers of the messages.
func (l *Lane) spans() (spans []Span) {
	for _, p := range l.pages {
		if n := len(spans); n > 0 && spans[n-1].To == p.first && p.count == pageSlots {
			spans[n-1].To = p.end()
			continue
		}
		for seq := p.next(0); seq < p.end(); seq = p.next(seq + 1) {
			spans = Extend(spans, seq)
		}
	}
	return spans
}

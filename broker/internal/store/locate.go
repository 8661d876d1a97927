package store

import "math"

// LiveBytes returns the room that the messages need in the volume. A body that
// some of its queues have let go counts only in part, until it is moved.
func (s *Store) LiveBytes() int64 { return s.pager.liveBytes }

// Page names a part of a queue's index. It may be kept across changes to the store.
type Page struct {
	Queue QueueID
	First Seq
	// No message of the page lies in a block before Oldest. Unless Exact is set, none may lie there either.
	Oldest uint64
	Exact  bool
}

// Pages yields every page, in no order, without reading any.
func (s *Store) Pages(yield func(Page) bool) {
	for _, q := range s.Queues {
		for l := range q.Index.AllLanes {
			for _, p := range l.pages {
				if !yield(Page{p.queue, p.first, p.oldest, p.exact}) {
					return
				}
			}
		}
	}
}

// Oldest returns a block before which no message lies.
func (s *Store) Oldest() uint64 {
	oldest := s.Applied + 1
	for p := range s.Pages {
		oldest = min(oldest, p.Oldest)
	}
	return oldest
}

// open returns nil for a page that has gone, or cannot be read.
func (s *Store) open(id Page) *page {
	q := s.Queues[id.Queue]
	if q == nil {
		return nil
	}
	l := q.Index.LaneOf(id.First)
	if i := l.search(id.First); i < len(l.pages) && l.pages[i].first == id.First && l.open(i) {
		return l.pages[i]
	}
	return nil
}

// Tighten makes a page's Oldest exact, and returns it.
func (s *Store) Tighten(id Page) uint64 {
	p := s.open(id)
	if p == nil {
		return math.MaxUint64
	}
	p.tighten()
	return p.oldest
}

// Placed is a message's place in one queue, and in the volume.
type Placed struct {
	Target
	Ref Ref
}

// AppendPlaced adds those of a page's messages whose Ref is wanted.
func (s *Store) AppendPlaced(placed []Placed, id Page, wanted func(Ref) bool) []Placed {
	p := s.open(id)
	if p == nil {
		return placed
	}
	for seq := p.next(0); seq < p.end(); seq = p.next(seq + 1) {
		if at := p.slot(seq); wanted(at.ref) {
			placed = append(placed, Placed{Target{Queue: p.queue, Seq: seq, Deadline: at.deadline}, at.ref})
		}
	}
	return placed
}

// Find returns where a message lies now, unless it has been removed.
func (s *Store) Find(queue QueueID, seq Seq) (Ref, bool) {
	var item Item
	q := s.Queues[queue]
	found := q != nil && q.Index.LaneOf(seq).First(seq, &item) && item.Seq == seq
	return item.Ref, found
}

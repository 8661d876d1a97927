package store

import (
	"fmt"
	"math"
)

const maxSparePages = 16

// pager moves the slots of pages between memory and the shelf, and notes what
// the next checkpoint must save.
type pager struct {
	shelf Shelf // nil if all stays in memory
	// budget is how many slots may stay in memory though they are not in use.
	budget int
	// liveBytes is the sum of all shares.
	liveBytes int64
	err       error

	resident               map[*page]struct{}
	residentSlots, evictAt int
	spare                  []*page

	// unreadKeys are the indexes whose keys have changed since ReadKeys.
	unreadKeys map[*Index]struct{}

	changedPages   map[*page]struct{}
	changedIndexes map[*Index]struct{}
	unsavedSlots   int
	// changes are those that the next checkpoint has so far. They make the checksums of its keys add up to sum.
	changes map[string][]byte
	sum     uint32
}

func newPager(shelf Shelf, budget int) *pager {
	return &pager{
		shelf: shelf, budget: budget, evictAt: budget, resident: map[*page]struct{}{}, unreadKeys: map[*Index]struct{}{},
		changedPages: map[*page]struct{}{}, changedIndexes: map[*Index]struct{}{}, changes: map[string][]byte{},
	}
}

// newPage reuses memory, since a queue that keeps up empties a page with each batch.
func (g *pager) newPage(queue QueueID, first Seq) (p *page) {
	if n := len(g.spare); n > 0 {
		p, g.spare = g.spare[n-1], g.spare[:n-1]
	} else {
		p = new(page)
	}
	*p = page{queue: queue, first: first, summary: summary{oldest: math.MaxUint64, exact: true}, slots: p.slots[:0]}
	g.admit(p)
	return p
}

func (g *pager) admit(p *page) {
	p.resident, g.resident[p] = true, struct{}{}
	g.residentSlots += cap(p.slots)
}

func (g *pager) release(p *page) {
	p.resident = false
	delete(g.resident, p)
	g.residentSlots -= cap(p.slots)
}

func (g *pager) changed(p *page) {
	if !p.changed {
		p.changed, g.changedPages[p] = true, struct{}{}
	}
}

// fill sets a slot of a page that is in memory.
func (g *pager) fill(p *page, seq Seq, s slot) {
	before := cap(p.slots)
	*p.ensureSlot(seq), p.hasUnsavedSlots = s, true
	p.bound(s)
	g.changed(p)
	g.residentSlots += cap(p.slots) - before
	g.unsavedSlots++
}

// drop forgets a page, with whatever it still accounts for.
func (g *pager) drop(p *page) {
	g.liveBytes -= p.share
	delete(g.changedPages, p)
	if p.shelved {
		g.changes[p.key(summaryPrefix)], g.changes[p.key(slotsPrefix)] = nil, nil
		g.sum -= p.savedSum
	}
	if p.resident {
		g.release(p)
	}
	if len(g.spare) < maxSparePages {
		g.spare = append(g.spare, p)
	}
}

func (g *pager) dropIndex(x *Index) {
	for l := range x.AllLanes {
		for _, p := range l.pages {
			g.drop(p)
		}
	}
	g.erase(x.prefix(), &x.savedSums)
	delete(g.changedIndexes, x)
	delete(g.unreadKeys, x)
	x.lanes, x.keyLanes, x.keys = nil, nil, keys{}
}

func (g *pager) prefetch(p *page) {
	if !p.resident {
		g.shelf.Prefetch(p.key(slotsPrefix))
	}
}

func (g *pager) load(p *page) bool {
	if g.err != nil {
		return false
	}
	g.evict()
	key := p.key(slotsPrefix)
	encoded, err := g.shelf.Get(key)
	if err == nil && checksum(key, encoded) != p.slotsSum {
		err = errChecksum
	}
	if err == nil {
		p.slots = make([]slot, 0, p.count)
		err = p.decodeSlots(encoded)
	}
	if err != nil {
		g.err = fmt.Errorf("%w: read the index of queue %d at message %d: %w", ErrCheckpoint, p.queue, p.first, err)
		return false
	}
	g.admit(p)
	p.used = true
	return true
}

// evict spares the pages that were used since it last ran, so that memory
// follows the number of busy queues and not their depth.
func (g *pager) evict() {
	if g.residentSlots <= g.evictAt {
		return
	}
	for p := range g.resident {
		if p.shelved && !p.used && !p.hasUnsavedSlots && cap(p.slots) > 0 {
			g.release(p)
			p.slots = nil
		}
		p.used = false
	}
	g.evictAt = max(g.budget, g.residentSlots+g.budget/2)
}

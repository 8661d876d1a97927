package store

import (
	"math"
	"math/bits"
	"slices"
)

const pageSlots = 512

// slot says where a message lies. It is zero if the entry that said so was lost.
type slot struct {
	ref      Ref
	deadline Deadline
	// share is the room that the message takes in the volume, divided among its queues.
	share uint32
}

// page is pageSlots consecutive numbers of a lane. Its summary is always in
// memory, and its slots only while they are in use.
type page struct {
	queue QueueID
	first Seq
	summary

	// slots are those from the number base on. Those of removed messages mean nothing.
	slots    []slot
	base     Seq
	resident bool
	used     bool // since the last eviction

	// What the checkpoint has of the page.
	shelved                  bool
	savedSum                 uint32
	changed, hasUnsavedSlots bool
}

type summary struct {
	live             [pageSlots / 64]uint64
	count            int
	bodyBytes, share int64
	// No message lies in a block before oldest, or expires before soonest, unless that is zero.
	oldest  uint64
	soonest Deadline
	// exact is set if some message does lie in oldest.
	exact    bool
	slotsSum uint32
}

func (p *page) end() Seq { return p.first + pageSlots }

// next returns the first message from a number on, or end.
func (p *page) next(from Seq) Seq {
	for at := max(from, p.first) - p.first; at < pageSlots; at = at&^63 + 64 {
		if rest := p.live[at/64] >> (at % 64); rest != 0 {
			return p.first + at + Seq(bits.TrailingZeros64(rest))
		}
	}
	return p.end()
}

func (p *page) bit(seq Seq) (word *uint64, mask uint64) {
	return &p.live[(seq-p.first)/64], 1 << (seq % 64)
}

func (p *page) add(seq Seq) (added bool) {
	word, mask := p.bit(seq)
	if added = *word&mask == 0; added {
		*word |= mask
		p.count++
	}
	return added
}

func (p *page) remove(seq Seq) {
	word, mask := p.bit(seq)
	*word &^= mask
	p.count, p.exact = p.count-1, false
}

func (p *page) slot(seq Seq) slot {
	if at := seq - p.base; at < Seq(len(p.slots)) {
		return p.slots[at]
	}
	return slot{}
}

// ensureSlot returns the slot of seq, making room for it if need be.
func (p *page) ensureSlot(seq Seq) *slot {
	switch {
	case len(p.slots) == 0:
		p.base = seq
	case seq < p.base:
		p.slots, p.base = slices.Insert(p.slots, 0, make([]slot, p.base-p.first)...), p.first
	}
	for seq-p.base >= Seq(len(p.slots)) {
		p.slots = append(p.slots, slot{})
	}
	return &p.slots[seq-p.base]
}

func (p *page) bound(s slot) {
	p.oldest = min(p.oldest, s.ref.Oldest())
	if s.deadline != 0 && (p.soonest == 0 || s.deadline < p.soonest) {
		p.soonest = s.deadline
	}
}

// tighten makes the bounds exact. The slots must be in memory.
func (p *page) tighten() {
	p.oldest, p.soonest, p.exact = math.MaxUint64, 0, true
	for seq := p.next(0); seq < p.end(); seq = p.next(seq + 1) {
		p.bound(p.slot(seq))
	}
}

func (s *summary) encode() []byte {
	var b builder
	for _, word := range s.live {
		b.number(^word) // most pages are full
	}
	for _, n := range [...]uint64{uint64(s.bodyBytes), uint64(s.share), s.oldest, uint64(s.soonest), uint64(s.slotsSum)} {
		b.number(n)
	}
	b.flag(s.exact)
	return b.buf
}

func (s *scanner) summary() (read summary) {
	for i := range read.live {
		read.live[i] = ^s.number()
		read.count += bits.OnesCount64(read.live[i])
	}
	read.bodyBytes, read.share, read.oldest = int64(s.number()), int64(s.number()), s.number()
	read.soonest, read.slotsSum, read.exact = Deadline(s.number()), uint32(s.number()), s.flag()
	return read
}

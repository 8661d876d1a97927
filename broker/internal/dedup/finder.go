package dedup

import (
	"hash/maphash"
	"iter"
	"math/bits"
	"slices"
)

const (
	// A slot has a key's fingerprint above the place of its run in the table, and is zero while empty.
	runBits = 10
	maxRuns = 1 << runBits

	minSlots = 1 << 9
	maxSlots = 1 << 20
)

// seed keeps publishers from choosing keys that crowd one part of a table.
var seed = maphash.MakeSeed()

// Finder says which runs may have a key. It overlooks none, and names a wrong
// one for about one key in 40,000 when it holds ten million. The zero value is ready to use.
//
// Keys are forgotten in the order that they came. So it fills one hash table after
// another, and drops each whole.
type Finder struct{ tables []*table }

type table struct {
	slots       []uint32
	keys        int
	first, last uint64 // the numbers of its runs
}

// Add takes a run whose number is the highest so far.
func (f *Finder) Add(number uint64, run Run) {
	t := f.roomFor(number, run.Len())
	t.keys, t.last = t.keys+run.Len(), number
	for record := range run.records {
		at, fingerprint := hash(record.Key)
		for *t.slot(at) != 0 {
			at++
		}
		*t.slot(at) = fingerprint | uint32(number-t.first)
	}
}

// roomFor fills a table to three quarters. A new one has room for about as many keys as all the others.
func (f *Finder) roomFor(number uint64, keys int) *table {
	if n := len(f.tables); n > 0 {
		if t := f.tables[n-1]; number-t.first < maxRuns && t.keys+keys <= len(t.slots)/4*3 {
			return t
		}
	}
	held := 0
	for _, t := range f.tables {
		held += t.keys
	}
	slots := max(minSlots, min(held, maxSlots), 2*keys)
	t := &table{slots: make([]uint32, 1<<bits.Len(uint(slots-1))), first: number}
	f.tables = append(f.tables, t)
	return t
}

func hash(key Key) (at, fingerprint uint32) {
	h := maphash.Comparable(seed, key)
	return uint32(h), max(uint32(h>>32)>>runBits, 1) << runBits
}

func (t *table) slot(at uint32) *uint32 { return &t.slots[at&uint32(len(t.slots)-1)] }

// Candidates yields the numbers of the runs to look in.
func (f *Finder) Candidates(key Key) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		start, fingerprint := hash(key)
		for _, t := range slices.Backward(f.tables) {
			for at := start; *t.slot(at) != 0; at++ {
				if slot := *t.slot(at); slot&^(maxRuns-1) == fingerprint && !yield(t.first+uint64(slot%maxRuns)) {
					return
				}
			}
		}
	}
}

// Forget lets go of the runs below a number, though some may still be named.
func (f *Finder) Forget(below uint64) {
	f.tables = slices.DeleteFunc(f.tables, func(t *table) bool { return t.last < below })
}

package dedup

import (
	"cmp"
	"slices"
)

// Single is a key that was written alone.
type Single struct {
	Record
	// Number rises from one to the next.
	Number uint64
}

// Singles are in the order of their numbers.
type Singles []Single

// From returns those whose number is at least the given one.
func (s Singles) From(number uint64) Singles {
	i, _ := slices.BinarySearchFunc(s, number, func(s Single, n uint64) int { return cmp.Compare(s.Number, n) })
	if i == len(s) {
		return nil
	}
	return s[i:]
}

// Recent is singles that can be looked up. The zero value is ready to use.
type Recent struct {
	singles   Singles
	deadlines map[Key]int64
}

// Add takes a single whose number is the highest so far.
func (r *Recent) Add(s Single) {
	if r.deadlines == nil {
		r.deadlines = map[Key]int64{}
	}
	r.singles, r.deadlines[s.Key] = append(r.singles, s), s.Deadline
}

// Has reports whether there is such a key whose deadline is yet to come.
func (r *Recent) Has(key Key, now int64) bool { return r.deadlines[key] > now }

// Singles must not be changed.
func (r *Recent) Singles() Singles { return r.singles }

// Forget drops the singles below a number.
func (r *Recent) Forget(below uint64) {
	kept := r.singles.From(below)
	if len(kept) == 0 {
		*r = Recent{} // a map never shrinks
		return
	}
	for _, s := range r.singles[:len(r.singles)-len(kept)] {
		if r.deadlines[s.Key] == s.Deadline { // or else it has come again
			delete(r.deadlines, s.Key)
		}
	}
	r.singles = kept
}

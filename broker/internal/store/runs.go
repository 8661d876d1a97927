package store

import (
	"slices"
)

// runs is a set of numbers. Its runs are in order, and may touch.
type runs []run

type run struct{ first, last uint64 }

func (rs runs) search(number uint64) (int, bool) {
	return slices.BinarySearchFunc(rs, number, func(r run, number uint64) int {
		switch {
		case r.last < number:
			return -1
		case r.first > number:
			return +1
		}
		return 0
	})
}

func (rs runs) has(number uint64) bool {
	_, found := rs.search(number)
	return found
}

func (rs runs) with(number uint64) runs {
	switch i, found := rs.search(number); {
	case found:
		return rs
	case i > 0 && rs[i-1].last+1 == number:
		rs[i-1].last = number
		return rs
	default:
		return slices.Insert(rs, i, run{number, number})
	}
}

func (rs runs) above(floor uint64) runs {
	i, _ := rs.search(floor + 1)
	return slices.Delete(rs, 0, i)
}

func (b *builder) runs(rs runs) {
	b.number(uint64(len(rs)))
	for _, r := range rs {
		b.number(r.first)
		b.number(r.last - r.first)
	}
}

func (s *scanner) runs() (rs runs) {
	for range s.count() {
		first := s.number()
		rs = append(rs, run{first, first + s.number()})
	}
	return rs
}

package protocol

import (
	"math"
	"slices"
	"sort"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// lastBlock ends a range that takes in all the rest. One can still be added to it.
const lastBlock = math.MaxUint64 - 1

// Ranges is a set of blocks. Its ranges are in order and do not touch. Its
// methods leave it as it is, and take one pass at most: a dying disk may have
// thousands of ranges, and commits wait while they are worked on.
type Ranges []block.Range

// from returns the ranges that end at or after a block.
func (s Ranges) from(number uint64) Ranges {
	return s[sort.Search(len(s), func(i int) bool { return s[i].Through >= number }):]
}

// With returns the set and r.
func (s Ranges) With(r block.Range) Ranges {
	after := s.from(max(r.From, 1) - 1)
	before := s[:len(s)-len(after)]
	for ; len(after) > 0 && after[0].From <= r.Through+1; after = after[1:] {
		r = block.Range{From: min(r.From, after[0].From), Through: max(r.Through, after[0].Through)}
	}
	return slices.Concat(before, Ranges{r}, after)
}

// Without returns the set less the given ranges, which are in order.
func (s Ranges) Without(others ...block.Range) (rest Ranges) {
	for _, r := range s {
		others = Ranges(others).from(r.From)
		for _, gap := range others {
			if gap.From > r.Through {
				break
			}
			if gap.From > r.From {
				rest = append(rest, block.Range{From: r.From, Through: gap.From - 1})
			}
			r.From = gap.Through + 1
		}
		if r.From <= r.Through {
			rest = append(rest, r)
		}
	}
	return rest
}

// Within returns the part of the set that is in the given ranges, which are in order.
func (s Ranges) Within(others ...block.Range) (part Ranges) {
	for _, other := range others {
		for _, r := range s.from(other.From) {
			if r.From > other.Through {
				break
			}
			part = append(part, block.Range{From: max(r.From, other.From), Through: min(r.Through, other.Through)})
		}
	}
	return part
}

// Has reports whether a block is in the set.
func (s Ranges) Has(number uint64) bool {
	rest := s.from(number)
	return len(rest) > 0 && rest[0].Has(number)
}

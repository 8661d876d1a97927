package protocol

import (
	"math"
	"slices"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// lastBlock ends a range that takes in all the rest. One can still be added to it.
const lastBlock = math.MaxUint64 - 1

// Ranges is a set of blocks. Its ranges are in order and do not touch. Its
// methods leave it as it is.
type Ranges []block.Range

// With returns the set and r.
func (s Ranges) With(r block.Range) Ranges {
	var before, after Ranges
	for _, old := range s {
		switch {
		case old.Through+1 < r.From:
			before = append(before, old)
		case old.From > r.Through+1:
			after = append(after, old)
		default:
			r = block.Range{From: min(r.From, old.From), Through: max(r.Through, old.Through)}
		}
	}
	return slices.Concat(before, Ranges{r}, after)
}

// Without returns the set less the given ranges.
func (s Ranges) Without(others ...block.Range) Ranges {
	for _, r := range others {
		var rest Ranges
		for _, old := range s {
			if old.From < r.From {
				rest = append(rest, block.Range{From: old.From, Through: min(old.Through, r.From-1)})
			}
			if old.Through > r.Through {
				rest = append(rest, block.Range{From: max(old.From, r.Through+1), Through: old.Through})
			}
		}
		s = rest
	}
	return s
}

// Within returns the part of the set that is in the given ranges.
func (s Ranges) Within(others ...block.Range) Ranges { return s.Without(s.Without(others...)...) }

// Has reports whether a block is in the set.
func (s Ranges) Has(number uint64) bool {
	return slices.ContainsFunc(s, func(r block.Range) bool { return r.Has(number) })
}

package protocol

import (
	"math/rand/v2"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/block"
)

func TestRangesAgreeWithASetOfNumbers(t *testing.T) {
	const top = 40
	random := rand.New(rand.NewPCG(1, 0))
	var (
		set, earlier Ranges
		model        [top + 1]bool
	)
	for range 2000 {
		r := block.Range{From: 1 + random.Uint64N(top)}
		r.Through = min(top, r.From+random.Uint64N(6))
		before, add, within := set, random.IntN(2) == 0, set.Within(r)
		if add {
			set = set.With(r)
		} else {
			set = set.Without(r)
		}
		both, onlyOld := earlier.Within(set...), earlier.Without(set...)
		for number := range uint64(top + 1) {
			if old, now := earlier.Has(number), set.Has(number); both.Has(number) != (old && now) || onlyOld.Has(number) != (old && !now) {
				t.Fatalf("of %v and %v, %v or %v is wrong about block %d", earlier, set, both, onlyOld, number)
			}
			wasWithin := model[number] && r.Has(number)
			if r.Has(number) {
				model[number] = add
			}
			if set.Has(number) != model[number] || within.Has(number) != wasWithin {
				t.Fatalf("after %v, %v or %v is wrong about block %d", r, set, within, number)
			}
		}
		for i := 1; i < len(set); i++ {
			if set[i].From <= set[i-1].Through+1 {
				t.Fatalf("%v is not in order", set)
			}
		}
		if random.IntN(10) == 0 {
			earlier = before
		}
	}
}

// BenchmarkScatteredDamage is what one inquiry and one Status cost on a disk that is bad all over.
func BenchmarkScatteredDamage(b *testing.B) {
	var set Ranges
	for number := uint64(1); len(set) < 10_000; number += 2 {
		set = append(set, block.Range{From: number, Through: number})
	}
	for b.Loop() {
		set.Within(set[5000])
		set.Without(set...)
	}
}

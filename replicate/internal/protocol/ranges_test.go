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
		set   Ranges
		model [top + 1]bool
	)
	for range 2000 {
		r := block.Range{From: 1 + random.Uint64N(top)}
		r.Through = min(top, r.From+random.Uint64N(6))
		add, within := random.IntN(2) == 0, set.Within(r)
		if add {
			set = set.With(r)
		} else {
			set = set.Without(r)
		}
		for number := range uint64(top + 1) {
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
	}
}

package cache

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/block"
)

func TestCacheKeepsTheLatestThatFit(t *testing.T) {
	const capacity = 2000
	random := rand.New(rand.NewPCG(1, 0))
	cache := NewPool(capacity).New()
	var byAge []block.Block

	for step := range uint64(5000) {
		number := random.Uint64N(12)
		var b block.Block
		i := slices.IndexFunc(byAge, func(b block.Block) bool { return b.Number() == number })
		if i >= 0 {
			b = byAge[i]
		}
		if random.IntN(2) == 0 {
			b = block.New(block.Header{Number: number, Epoch: step}, make([]byte, random.IntN(4<<random.IntN(11))))
			cache.Put(b)
			if i >= 0 {
				byAge = slices.Delete(byAge, i, i+1)
			}
			byAge = append(byAge, b)
		} else if got := cache.Get(number); !bytes.Equal(got, b) {
			t.Fatalf("step %d: block %d has %d bytes, want %d", step, number, len(got), len(b))
		}
		for len(slices.Concat(byAge...))+len(byAge)*entryBytes > capacity {
			byAge = byAge[1:]
		}
	}
}

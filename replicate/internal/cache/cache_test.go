package cache

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/block"
)

func TestCacheKeepsTheMostRecentlyUsedThatFit(t *testing.T) {
	const capacity = 2000
	random := rand.New(rand.NewPCG(1, 0))
	cache := New(capacity)
	var byUse []block.Block

	for step := range uint64(5000) {
		number := random.Uint64N(12)
		var b block.Block
		if i := slices.IndexFunc(byUse, func(b block.Block) bool { return b.Number() == number }); i >= 0 {
			b = byUse[i]
			byUse = slices.Delete(byUse, i, i+1)
		}
		if random.IntN(2) == 0 {
			b = block.New(block.Header{Number: number, Epoch: step}, make([]byte, random.IntN(4<<random.IntN(11))))
			cache.Put(b)
		} else if got := cache.Get(number); !bytes.Equal(got, b) {
			t.Fatalf("step %d: block %d has %d bytes, want %d", step, number, len(got), len(b))
		}
		if b != nil {
			byUse = append(byUse, b)
		}
		for len(slices.Concat(byUse...))+len(byUse)*entryBytes > capacity {
			byUse = byUse[1:]
		}
	}
}

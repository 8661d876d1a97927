package engine

import (
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// A volume panics at an entry that is larger than a block.
func TestTheLargestEnqueueFitsInABlock(t *testing.T) {
	const largestBody = 512 << 20
	old := store.Target{Queue: 1 << 34, Seq: store.FirstSeq(255) + 1<<40, Deadline: store.DeadlineAt(time.Now().AddDate(100, 0, 0))}
	blocks := slices.Repeat([]uint64{1 << 41}, largestBody/minSpill(largestBody)+1)
	for i := 0; i < len(blocks); i += 2 { // each is stored as its distance from the last
		blocks[i] = 1
	}
	for _, m := range []store.Message{{Body: make([]byte, chunkBytes)}, {Chunks: store.Chunks{Blocks: blocks}}} {
		m.Exchange, m.RoutingKey, m.Properties = make([]byte, 255), make([]byte, 255), make([]byte, maxLetterPropertiesBytes)
		entry := store.AppendEnqueue(nil, slices.Repeat([]store.Target{old}, maxTargets), &m)
		if size := len(entry) + len(m.Body); size > replicate.MaxEntryBytes {
			t.Errorf("with %d blocks of chunks, the entry has %d bytes", len(m.Chunks.Blocks), size)
		}
	}
}

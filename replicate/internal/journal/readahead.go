package journal

import (
	"slices"
	"sync"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// readAhead keeps the rest of the last few strides that were read, for readers
// that go on in order.
type readAhead struct {
	mu      sync.Mutex
	windows [8]window
	oldest  int
}

type window struct {
	blocks []block.Block
	moves  uint64
}

func (r *readAhead) put(blocks []block.Block, moves uint64) {
	if len(blocks) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.windows[r.oldest], r.oldest = window{blocks, moves}, (r.oldest+1)%len(r.windows)
}

func (r *readAhead) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.windows[:])
}

func (r *readAhead) take(number, moves uint64) block.Block {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.windows {
		w := &r.windows[i]
		if len(w.blocks) == 0 || w.moves != moves {
			continue
		}
		if at := number - w.blocks[0].Number(); at < uint64(len(w.blocks)) {
			b := w.blocks[at]
			w.blocks = w.blocks[at+1:]
			return slices.Clone(b)
		}
	}
	return nil
}

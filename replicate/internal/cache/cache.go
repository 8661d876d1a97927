// Package cache keeps the blocks that came last in memory. A read does not
// renew one: in a log, the blocks that have not been read yet are needed next.
package cache

import (
	"container/list"
	"sync"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// entryBytes is roughly what the bookkeeping for one block costs.
const entryBytes = 160

// Blocks is safe for concurrent use.
type Blocks struct {
	mu       sync.Mutex
	byNumber map[uint64]*list.Element
	byAge    list.List
	spare    int
}

// New returns a cache that holds up to so many bytes.
func New(bytes int) *Blocks {
	return &Blocks{byNumber: map[uint64]*list.Element{}, spare: bytes}
}

// Get returns nil for a block that is not cached.
func (c *Blocks) Get(number uint64) block.Block {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.byNumber[number]
	if entry == nil {
		return nil
	}
	return entry.Value.(block.Block)
}

// Put replaces any block of the same number.
func (c *Blocks) Put(b block.Block) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.byNumber[b.Number()]; old != nil {
		c.remove(old)
	}
	c.byNumber[b.Number()] = c.byAge.PushFront(b)
	c.spare -= len(b) + entryBytes
	for c.spare < 0 {
		c.remove(c.byAge.Back())
	}
}

func (c *Blocks) remove(entry *list.Element) {
	b := c.byAge.Remove(entry).(block.Block)
	delete(c.byNumber, b.Number())
	c.spare += len(b) + entryBytes
}

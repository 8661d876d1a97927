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

// Pool is the memory of any number of caches. The oldest block goes first,
// whichever has it.
type Pool struct {
	mu    sync.Mutex
	byAge list.List
	spare int
}

// NewPool returns a pool that holds up to so many bytes.
func NewPool(bytes int) *Pool { return &Pool{spare: bytes} }

// Blocks is the cache of one log. It is safe for concurrent use.
type Blocks struct {
	pool     *Pool
	byNumber map[uint64]*list.Element
}

type entry struct {
	block block.Block
	owner *Blocks
}

// New returns an empty cache.
func (p *Pool) New() *Blocks { return &Blocks{pool: p} }

// Get returns nil for a block that is not cached.
func (c *Blocks) Get(number uint64) block.Block {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	element := c.byNumber[number]
	if element == nil {
		return nil
	}
	return element.Value.(entry).block
}

// Put replaces any block of the same number.
func (c *Blocks) Put(b block.Block) {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if old := c.byNumber[b.Number()]; old != nil {
		p.remove(old)
	}
	if c.byNumber == nil {
		c.byNumber = map[uint64]*list.Element{}
	}
	c.byNumber[b.Number()] = p.byAge.PushFront(entry{block: b, owner: c})
	p.spare -= len(b) + entryBytes
	for p.spare < 0 {
		p.remove(p.byAge.Back())
	}
}

// Clear gives all the cache's memory back to its pool.
func (c *Blocks) Clear() {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	for _, element := range c.byNumber {
		c.pool.remove(element)
	}
	c.byNumber = nil
}

func (p *Pool) remove(element *list.Element) {
	e := p.byAge.Remove(element).(entry)
	delete(e.owner.byNumber, e.block.Number())
	p.spare += len(e.block) + entryBytes
}

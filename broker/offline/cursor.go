package offline

import (
	"container/heap"

	"github.com/warrenmq/warren/broker/internal/store"
)

// cursor goes through a queue as a consumer would, the highest priority first.
type cursor struct {
	queue    *store.Queue
	priority int
	item     store.Item
}

// seek goes to the first message from a number on, or to that of a lower priority.
func (c *cursor) seek(from store.Seq) bool {
	for ; c.priority >= 0; c.priority, from = c.priority-1, 0 {
		if c.lane().First(from, &c.item) {
			return true
		}
	}
	return false
}

func (c *cursor) lane() *store.Lane { return c.queue.Index.Lane(uint8(c.priority)) }

// alsoOn finds a message of a queue that was moving from or to home, where it has the same number.
func (c *cursor) alsoOn(home *store.Store) bool {
	if home == nil {
		return false
	}
	q := home.Queues[c.queue.ID]
	var item store.Item
	return q != nil && q.QueueDefinition == c.queue.QueueDefinition &&
		q.Index.Lane(uint8(c.priority)).First(c.item.Seq, &item) && item.Seq == c.item.Seq && item.Ref.Block != 0
}

// cursors is a heap by where each queue's next message lies. Taking the queues
// one after the other would read a block again for each queue that is in it.
type cursors []*cursor

func (h cursors) Len() int      { return len(h) }
func (h cursors) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)   { *h = append(*h, c.(*cursor)) }

func (h cursors) Less(i, j int) bool {
	if a, b := h[i].item.Ref.Block, h[j].item.Ref.Block; a != b {
		return a < b
	}
	return h[i].queue.ID < h[j].queue.ID
}

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// writeQueues writes the messages that are queued in a store, but for those that home, which may be nil, has too.
func (x *exporter) writeQueues(s *store.Store, from store.Blocks, home *store.Store, uncommitted func(store.QueueID, store.Item) bool) error {
	var next cursors
	for _, q := range s.Queues {
		if x.wants(q.QueueDefinition) {
			x.matched = true
			if c := (&cursor{queue: q, priority: q.Index.Lanes() - 1}); c.seek(0) {
				heap.Push(&next, c)
			}
		}
	}
	for len(next) > 0 {
		c := next[0]
		if !c.alsoOn(home) {
			m, unread := x.messages.Message(from, c.item.Ref)
			this := queuedMessage{c.queue.QueueDefinition, c.item.Seq, c.item.Seq < c.lane().Marked(), uncommitted(c.queue.ID, c.item)}
			if err := x.write(this, m, unread, from); err != nil {
				return err
			}
		}
		if c.seek(c.item.Seq + 1) {
			heap.Fix(&next, 0)
		} else {
			heap.Pop(&next)
		}
	}
	return nil
}

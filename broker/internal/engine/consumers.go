package engine

import (
	"cmp"
	"math"
	"slices"
)

// ring is consumers who take turns.
type ring struct {
	members []*consumer // oldest first
	turn    int
}

func (r *ring) add(c *consumer) { r.members = append(r.members, c) }

func (r *ring) remove(c *consumer) {
	i := slices.Index(r.members, c)
	r.members = slices.Delete(r.members, i, i+1)
	if i < r.turn {
		r.turn--
	}
}

func (r *ring) next() *consumer {
	if r.turn >= len(r.members) {
		r.turn = 0
	}
	r.turn++
	return r.members[r.turn-1]
}

// rank is a queue's consumers of one priority.
type rank struct {
	ring
	priority int64
}

func (q *liveQueue) findRank(priority int64) (int, bool) {
	return slices.BinarySearchFunc(q.ranks, priority, func(r rank, priority int64) int { return cmp.Compare(priority, r.priority) })
}

func (q *liveQueue) addConsumer(c *consumer) {
	i, found := q.findRank(c.Priority)
	if !found {
		q.ranks = slices.Insert(q.ranks, i, rank{priority: c.Priority})
	}
	q.ranks[i].add(c)
	q.consumers.add(c)
	q.reach += c.reach
}

func (q *liveQueue) removeConsumer(c *consumer) {
	i, _ := q.findRank(c.Priority)
	if q.ranks[i].remove(c); len(q.ranks[i].members) == 0 {
		q.ranks = slices.Delete(q.ranks, i, i+1)
	}
	q.consumers.remove(c)
	q.reach -= c.reach
}

// active reports whether c may be given messages, rather than standing by.
func (c *consumer) active() bool {
	return !c.queue.settings.SingleActive || c.queue.consumers.members[0] == c
}

// room returns how many more messages c can be given now.
func (c *consumer) room() int {
	switch {
	case c.channel.session.Outbox.congested() || !c.active():
		return 0
	case c.noAck:
		return math.MaxInt32
	}
	return min(c.credit.left(), c.channel.shared.left())
}

// nextConsumer returns the one whose turn it is, among those of the highest priority that have room.
func (q *liveQueue) nextConsumer() *consumer {
	for i := range q.ranks {
		for range q.ranks[i].members {
			if c := q.ranks[i].next(); c.room() > 0 {
				return c
			}
		}
	}
	return nil
}

// hasRoomFor reports whether the consumers together can be given so many messages now.
func (q *liveQueue) hasRoomFor(messages int) bool {
	for _, c := range q.consumers.members {
		if messages -= c.room(); messages <= 0 {
			return true
		}
	}
	return false
}

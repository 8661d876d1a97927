package engine

import (
	"cmp"
	"math"
	"slices"
)

// ring is consumers who take turns.
type ring struct {
	members []*consumer
	turn    int
}

// add keeps the members in order of age.
func (r *ring) add(c *consumer) { r.members = append(r.members, c) }

// addLast gives c its turn after all the others.
func (r *ring) addLast(c *consumer) {
	r.members = slices.Insert(r.members, r.turn, c)
	r.turn++
}

func (r *ring) remove(c *consumer) { r.removeAt(slices.Index(r.members, c)) }

func (r *ring) removeAt(i int) {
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

// rank is the line of a queue's consumers of one priority. One that is served
// goes to the back. One that has no room when its turn comes steps aside, and
// must rejoin whenever it may have room again.
type rank struct {
	line      ring
	priority  int64
	consumers int // in line or aside
}

func (q *liveQueue) findRank(priority int64) (int, bool) {
	return slices.BinarySearchFunc(q.ranks, priority, func(r *rank, priority int64) int { return cmp.Compare(priority, r.priority) })
}

func (q *liveQueue) addConsumer(c *consumer) {
	i, found := q.findRank(c.Priority)
	if !found {
		q.ranks = slices.Insert(q.ranks, i, &rank{priority: c.Priority})
	}
	c.rank, c.aside = q.ranks[i], true
	c.rank.consumers++
	c.rejoin()
	q.consumers.add(c)
	q.deserted = false
	q.reach += c.reach
	if q.settings.SingleActive && q.single == nil {
		q.single = c
	}
}

func (q *liveQueue) removeConsumer(c *consumer) {
	if !c.aside {
		c.rank.line.remove(c)
	}
	c.aside = false // so that its last acks do not bring it back
	if c.rank.consumers--; c.rank.consumers == 0 {
		i, _ := q.findRank(c.Priority)
		q.ranks = slices.Delete(q.ranks, i, i+1)
	}
	q.consumers.remove(c)
	q.reach -= c.reach
	if q.single == c {
		q.chooseSuccessor()
	}
}

// chooseSuccessor activates the oldest consumer of the highest priority.
func (q *liveQueue) chooseSuccessor() {
	q.single = nil
	if len(q.consumers.members) > 0 {
		q.single = slices.MaxFunc(q.consumers.members, func(a, b *consumer) int { return cmp.Compare(a.Priority, b.Priority) })
		q.single.rejoin()
	}
}

func (c *consumer) rejoin() {
	if c.aside {
		c.aside = false
		c.rank.line.addLast(c)
	}
}

// active reports whether c may be given messages, rather than standing by.
func (c *consumer) active() bool {
	return !c.queue.settings.SingleActive || c.queue.single == c
}

// room returns how many more messages c can be given now.
func (c *consumer) room() int {
	switch {
	case c.channel.session.Outbox.congested() || !c.active() || c.channel.session.guest != nil && c.channel.session.guest.paused:
		return 0
	case c.noAck:
		return math.MaxInt32
	}
	return min(c.credit.left(), c.channel.shared.left())
}

// nextConsumer returns the one whose turn it is, among those of the highest priority that have room.
func (q *liveQueue) nextConsumer() *consumer {
	for _, r := range q.ranks {
		for len(r.line.members) > 0 {
			c := r.line.next()
			if c.room() > 0 && c.spend() {
				return c
			}
			c.aside = true
			r.line.removeAt(r.line.turn - 1)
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

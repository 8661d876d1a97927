package engine

import (
	"time"

	"github.com/warrenmq/warren/broker/internal/death"
	"github.com/warrenmq/warren/broker/internal/queue"
	"github.com/warrenmq/warren/broker/internal/settings"
)

const (
	// maxPruned is how many messages a queue drops before it lets others have the lock.
	maxPruned = 8192
	// promiseGrace is how far past its deadline a promised message may still be delivered.
	promiseGrace = time.Second
	// desertionGrace is how long an auto-delete queue waits for consumers whose node has lost its link.
	desertionGrace = 10 * time.Second
)

// lifeLeft returns how long m has until it expires.
func (e *Engine) lifeLeft(m *queue.Message) time.Duration {
	switch {
	case m.Deadline == 0:
		return settings.Forever
	case m.Promised:
		return m.Deadline.Time().Sub(e.now) + promiseGrace
	}
	return m.Deadline.Time().Sub(e.now)
}

// prune discards the messages at q's head that have expired or are over its
// limit, and sets its reminder for the next deadline. If it has to stop short,
// q is overdue: it hands nothing out, and will be touched again.
func (e *Engine) prune(q *liveQueue) {
	for pruned := 0; ; pruned++ {
		head, reason := e.nextToDiscard(q)
		switch q.overdue = head != nil; {
		case !q.overdue, e.letters.full(q):
			return
		case pruned == maxPruned:
			e.remind(&q.upkeep, 0)
			return
		}
		q.Pop(head)
		e.discard(q, head.Item, reason)
	}
}

// nextToDiscard returns the next message to discard, and why. If there is none, it sets the reminder.
func (e *Engine) nextToDiscard(q *liveQueue) (*queue.Message, death.Reason) {
	next := settings.Forever
	for priority := range q.Lanes() {
		notBefore := q.NotBefore(uint8(priority))
		if notBefore == 0 {
			continue
		}
		if left := notBefore.Time().Sub(e.now); left > 0 {
			next = min(next, left)
		} else if head := q.HeadOf(uint8(priority)); head != nil {
			if next = min(next, e.lifeLeft(head)); next <= 0 {
				return head, q.reasonForExpired(head)
			}
		}
	}
	if q.settings.Overflow == settings.DropHead && q.settings.Limited() {
		if backlog := q.Backlog(); q.settings.Exceeded(backlog.Messages, backlog.Bytes) {
			if head := q.Front(); head != nil && !head.Promised {
				return head, death.MaxLength
			}
		}
	}
	e.remind(&q.upkeep, next)
	return nil, ""
}

// reasonForExpired follows RabbitMQ, where the length limit is applied first on arrival.
func (q *liveQueue) reasonForExpired(m *queue.Message) death.Reason {
	if q.settings.Overflow == settings.DropHead && q.settings.Exceeded(1, int64(m.Ref.BodyBytes)) {
		return death.MaxLength
	}
	return death.Expired
}

// markUsed restarts the time after which an unused queue expires.
func (e *Engine) markUsed(q *liveQueue) {
	e.tick()
	q.lastUsed = e.uptime
}

// expireUnused deletes q if it has gone unused for too long.
func (e *Engine) expireUnused(q *liveQueue) {
	expires := q.settings.Expires
	if q.deserted {
		expires = min(expires, desertionGrace)
	}
	if expires == settings.Forever || len(q.consumers.members) > 0 {
		return
	}
	if left := expires - (e.uptime - q.lastUsed); left > 0 {
		e.remind(&q.upkeep, left)
	} else {
		e.deleteQueue(q)
	}
}

package engine

import (
	"math"
	"time"

	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// deposit puts p in those of the queues that take it. It changes the slice.
func (e *Engine) deposit(p *publication, queues []*liveQueue) (stored ticket, refused bool) {
	takers := queues[:0]
	for _, q := range queues {
		switch {
		case q.deleted, e.dropsAsDuplicate(q, p):
		case !q.settings.Limited() || !q.refuses(p):
			takers = append(takers, q)
		default:
			if refused = true; q.settings.Overflow == settings.RejectPublishDLX {
				e.postRefused(q, p)
			}
			if q.arriving.Refused = true; p.numbered {
				e.append(q.volume, q.keepReceipt(e.entry[:0]), nil)
			}
		}
	}
	stored = afterBarrier
	if e.enqueue(e.home, takers, p) {
		stored = ticket{home: e.home.appended}
	}
	if e.enqueue(e.scratch, takers, p) {
		stored.scratch = e.scratch.appended
	}
	return stored, refused
}

// enqueue writes p once for those of the queues that are on v, if any are.
func (e *Engine) enqueue(v *volume, queues []*liveQueue, p *publication) bool {
	e.targets, e.entry = e.targets[:0], e.entry[:0]
	for _, q := range queues {
		if q.volume != v {
			continue
		}
		if e.targets = append(e.targets, e.appendTo(q, p)); p.numbered {
			e.entry = q.keepReceipt(e.entry)
		}
	}
	if len(e.targets) == 0 {
		return false
	}
	if p.chunks != nil {
		p.Chunks = *p.chunks[v]
	}
	mark := e.append(v, store.AppendEnqueue(e.appendKeys(e.entry, v, queues, p), e.targets, &p.Message), p.Body)
	if v.published += int64(len(e.entry) + len(p.Body)); p.chunks != nil {
		v.unapplied = append(v.unapplied, replicate.Range{From: p.Chunks.Oldest(), Through: mark.Block})
	}
	return true
}

// appendTo makes p the last of its priority in q.
func (e *Engine) appendTo(q *liveQueue, p *publication) store.Target {
	lookahead := math.MaxInt // scratch never fails over, so marks cost nothing
	if q.volume != e.scratch {
		lookahead = q.lookahead(e.now)
	}
	target, priority := store.Target{Queue: q.ID}, min(p.priority, q.settings.MaxPriority)
	target.Seq, target.Marked = q.Enqueue(priority, uint32(p.BodyBytes), lookahead)
	if ttl := q.ttlOf(p); ttl != settings.Forever {
		target.Deadline = store.DeadlineAt(time.Now().Add(ttl))
	}
	if (target.Deadline != 0 || q.settings.Limited()) && q.keepsUp() {
		q.Promise(priority)
	}
	q.watch()
	return target
}

func (q *liveQueue) ttlOf(p *publication) time.Duration { return min(p.ttl, q.settings.MessageTTL) }

// refuses reports whether q is too full to take p.
func (q *liveQueue) refuses(p *publication) bool {
	if q.settings.Overflow == settings.DropHead && !p.injected {
		return false
	}
	backlog := q.Backlog()
	return q.settings.Exceeded(backlog.Messages+q.parked.Messages+1, backlog.Bytes+q.parked.Bytes+int64(p.BodyBytes))
}

// keepsUp reports whether q's consumers are only waiting for the commit.
func (q *liveQueue) keepsUp() bool {
	return !q.overdue && q.Backlog().Messages <= unlimitedReach && q.hasRoomFor(q.Ready())
}

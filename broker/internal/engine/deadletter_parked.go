package engine

import (
	"time"

	"github.com/warrenmq/warren/broker/internal/queue"
)

const retryInterval = time.Second

// parked is a queue's letters that could not be forwarded and may not be dropped.
type parked struct {
	queue.Tally // of these and those that are being retried
	letters     []letter
	retryAt     time.Duration // of uptime
}

func (e *Engine) park(l *letter) {
	p := &l.from.parked
	if len(p.letters) == 0 {
		p.retryAt = e.uptime + retryInterval
	}
	p.letters = append(p.letters, *l)
	if l.retried {
		return
	}
	if p.Add(+1, l.item.Ref.BodyBytes); p.Messages == 1 {
		e.log.Warn("keeping dead letters that cannot be forwarded", "vhost", l.from.Vhost, "queue", l.from.Name, "exchange", l.to.Exchange)
	}
}

// retryParked posts the oldest of q's parked letters again, when it is time.
func (e *Engine) retryParked(q *liveQueue) {
	p := &q.parked
	if len(p.letters) == 0 {
		return
	}
	if e.uptime >= p.retryAt {
		n := min(len(p.letters), letterBatch)
		for _, l := range p.letters[:n] {
			if l.to, l.retried = q.settings.DeadLetter, true; l.to != nil {
				e.letters.post(l)
			} else {
				q.unpark(&l)
				q.remove(l.item.Seq)
			}
		}
		p.letters, p.retryAt = p.letters[n:], e.uptime+retryInterval
	}
	e.remind(&q.upkeep, p.retryAt-e.uptime)
}

// unpark is for a letter that was retried and is now gone. The others need not wait.
func (q *liveQueue) unpark(l *letter) {
	q.parked.Add(-1, l.item.Ref.BodyBytes)
	q.parked.retryAt = 0
}

func (q *liveQueue) purgeParked() {
	for _, l := range q.parked.letters {
		q.unpark(&l)
		q.remove(l.item.Seq)
	}
	q.parked.letters = nil
}

package engine

import (
	"context"
	"slices"

	"github.com/warrenmq/warren/broker/internal/death"
	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

const (
	// A queue that has maxQueueLetters waiting, or any while there are maxLetters
	// in all, hands out and prunes no more until some have been forwarded.
	maxQueueLetters = 1024
	maxLetters      = 64 << 10
	// maxRefusedBytes is where the publishers of refused messages are made to wait
	// for their forwarding. At four times as much, more are not dead-lettered.
	maxRefusedBytes = 16 << 20

	letterBatch = 256
)

// letter is a dead message on its way to the dead-letter exchange. It is no
// longer ready, but stays in its queue's store until the move is appended.
type letter struct {
	from    *liveQueue
	to      *settings.DeadLetter
	reason  death.Reason
	item    store.Item
	retried bool

	// A message that its queue refused was never stored, but for any chunks.
	refused  *publication
	readable replicate.Mark
}

// letters is the work of the goroutine that forwards them, in order.
type letters struct {
	waiting []letter
	taken   []letter
	// spreading is the letter whose chunks are being copied to the other volume.
	spreading    *publication
	posted, done uint64
	refusedBytes int
	wake         chan struct{}
}

func (l *letters) full(q *liveQueue) bool {
	return q.letters >= maxQueueLetters || q.letters > 0 && l.posted-l.done >= maxLetters
}

func (l *letters) post(next letter) {
	if next.refused == nil {
		next.from.locate(&next.item)
	}
	l.waiting = append(l.waiting, next)
	l.posted++
	next.from.letters++
	wakeUp(l.wake)
}

// discard takes a message that is neither ready nor held out of q for good.
func (e *Engine) discard(q *liveQueue, item store.Item, reason death.Reason) {
	if q.settings.DeadLetter == nil || q.deleted {
		q.remove(item.Seq)
	} else {
		e.letters.post(letter{from: q, to: q.settings.DeadLetter, reason: reason, item: item})
	}
}

func (e *Engine) postRefused(q *liveQueue, p *publication) {
	if q.settings.DeadLetter == nil || e.letters.refusedBytes > 4*maxRefusedBytes {
		return
	}
	refused := p.clone()
	var readable replicate.Mark
	if p.chunks != nil {
		refused.Chunks = *p.chunks[q.volume]
		readable.Block = slices.Max(refused.Chunks.Blocks)
	}
	e.letters.refusedBytes += refused.cost()
	e.letters.post(letter{from: q, to: q.settings.DeadLetter, reason: death.MaxLength, refused: refused, readable: readable})
}

// awaitLetters lets go of the lock until those posted so far have been dealt with.
func (e *Engine) awaitLetters(ctx context.Context) error {
	e.flush()
	posted := e.letters.posted
	return e.await(ctx, func() bool { return e.letters.done >= posted })
}

// takeLetters waits for the next batch.
func (e *Engine) takeLetters() ([]letter, error) {
	for {
		e.mu.Lock()
		e.flush() // for the last batch
		waiting := e.letters.waiting
		n := min(len(waiting), letterBatch)
		if e.letters.taken, e.letters.waiting = waiting[:n], waiting[n:]; n == len(waiting) {
			e.letters.waiting = nil
		}
		e.mu.Unlock()
		if n > 0 {
			return waiting[:n], nil
		}
		select {
		case <-e.letters.wake:
		case <-e.life.Done():
			return nil, context.Cause(e.life)
		}
	}
}

// finishLetter accounts for a letter that has been forwarded, dropped or parked.
func (e *Engine) finishLetter(l *letter) {
	e.letters.done, e.letters.spreading = e.letters.done+1, nil
	l.from.letters--
	if l.refused != nil {
		e.letters.refusedBytes -= l.refused.cost()
	}
	e.touch(l.from)
	*l = letter{}
}

package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/death"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// This file keeps queues moving past messages that cannot be read. Such a
// message is set aside while any node might have a good copy, and is named and
// dropped once none has.

// errLost is what reading a lost message gives once it has been named.
var errLost = errors.New("the message is lost")

// unreadable is a message that has been set aside. If it was on its way to a dead-letter exchange, it has a reason.
type unreadable struct {
	store.Item
	reason death.Reason
}

// isUnreadable includes a trim that a copy has taken from a peer, in place of a damaged block.
func isUnreadable(err error) bool {
	return errors.Is(err, errLost) || errors.Is(err, replicate.ErrDamaged) || errors.Is(err, replicate.ErrTrimmed)
}

// Withdraw takes back an output whose message could not be read, unless the
// error is about more than that message. The client sees a gap in its delivery
// tags, and a get is answered anew. Only the writing goroutine may call it.
func (s *Session) Withdraw(o *Output, err error) bool {
	if !isUnreadable(err) {
		return false
	}
	e, q := s.engine, o.queue
	e.mu.Lock()
	defer e.mu.Unlock()
	if q == nil || q.away || e.phase == stopped {
		return true
	}
	q.volume.mayBeDamaged = true
	ch := s.channels[o.Channel]
	if !o.held && !errors.Is(err, errLost) { // its removal is on its way, so it cannot wait
		e.recordLoss(q.volume, store.Loss{Vhost: q.Vhost, Queue: q.Name, Messages: store.Span{From: o.seq, To: o.seq + 1}})
	}
	if d := ch.holding(o); d != nil {
		e.setAside(q, unreadable{Item: d.item}, err)
		ch.easeShared()
		ch.conclude(d, withdrawn)
	}
	if o.Kind == Fetched && ch != nil && !ch.closing.Load() && e.phase == serving {
		ch.fetch(q, o.noAck)
	}
	e.flush()
	return true
}

// sent acknowledges, for their consumers, those of the outputs that were held without acks.
func (s *Session) sent(outputs []Output) {
	acknowledged := false
	for i := range outputs {
		if o := &outputs[i]; o.noAck && o.held {
			ch := s.channels[o.Channel]
			if d := ch.holding(o); d != nil {
				ch.easeShared()
				ch.conclude(d, acked)
				ch.unacked.compact()
				acknowledged = true
			}
		}
	}
	if acknowledged {
		s.engine.flush()
	}
}

// holding returns nil unless the channel, which may be nil or a later one, still holds the delivery open.
func (ch *channel) holding(o *Output) *delivery {
	if ch == nil {
		return nil
	}
	held := ch.unacked.deliveries
	if i := ch.unacked.place(o.Tag); i < len(held) && held[i].tag == o.Tag && held[i].open() && held[i].queue == o.queue && held[i].item.Seq == o.seq {
		return &held[i]
	}
	return nil
}

func (e *Engine) withdrawLetter(l *letter, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if l.retried {
		l.from.unpark(l)
	}
	if l.refused == nil {
		e.setAside(l.from, unreadable{l.item, l.reason}, err)
	}
	e.finishLetter(l)
}

func (e *Engine) setAside(q *liveQueue, item unreadable, err error) {
	if errors.Is(err, errLost) {
		q.remove(item.Seq)
		return
	}
	if len(q.unreadable) == 0 {
		e.log.Warn("setting messages aside that cannot be read", "vhost", q.Vhost, "queue", q.Name, "error", err)
	}
	q.unreadable, q.volume.withUnreadable[q] = append(q.unreadable, item), struct{}{}
}

func (e *Engine) recordLoss(v *volume, loss store.Loss) {
	loss.Found = store.DeadlineAt(time.Now())
	e.log.Error(describeLoss(loss).String())
	e.forgetKeysOfLoss(v, loss)
	e.append(v, store.AppendLoss(e.entry[:0], loss), nil)
}

// inspect names what is lost, if more is than before or it is asked to, and
// gives the queues back what they had set aside and need wait for no longer.
func (e *Engine) inspect(v *volume, asked bool) error {
	status := v.Blocks.Status()
	if asked || !slices.Equal(status.Lost, v.inspected) {
		v.inspected = status.Lost
		if err := v.sweeper.Inspect(status.Lost); err != nil {
			return err
		}
	}
	e.mu.Lock()
	ailing := slices.Collect(maps.Keys(v.withUnreadable))
	v.mayBeDamaged = len(ailing)+len(status.Damaged)+len(status.Lost) > 0
	e.mu.Unlock()
	for _, q := range ailing {
		if err := e.retryUnreadable(q); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) retryUnreadable(q *liveQueue) error {
	v, ready := q.volume, map[store.Seq]bool{}
	var places []store.Placed
	e.mu.Lock()
	for _, item := range q.unreadable {
		if ref, found := v.Store.Find(q.ID, item.Seq); found {
			places, ready[item.Seq] = append(places, store.Placed{Target: store.Target{Queue: q.ID, Seq: item.Seq, Deadline: item.Deadline}, Ref: ref}), true
		}
	}
	e.mu.Unlock()

	awaited, err := v.sweeper.Check(places)
	if err != nil {
		return err
	}
	for _, place := range awaited {
		delete(ready, place.Seq)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	q.unreadable = slices.DeleteFunc(q.unreadable, func(item unreadable) bool {
		if !ready[item.Seq] || q.deleted {
			return q.deleted
		}
		if item.Ref, _ = v.Store.Find(q.ID, item.Seq); item.reason == "" {
			q.Requeue(item.Item)
		} else {
			e.discard(q, item.Item, item.reason)
		}
		return true
	})
	if len(q.unreadable) == 0 {
		delete(v.withUnreadable, q)
	}
	e.touch(q)
	e.flush()
	return nil
}

// Inspect returns once all has been named that home, if this node leads it, and its masters' volumes are known to have lost.
func (e *Engine) Inspect(ctx context.Context) error {
	e.mu.Lock()
	leads, masters := e.role == leader, slices.Collect(maps.Values(e.masters))
	e.mu.Unlock()
	for _, m := range masters {
		if len(m.home.Blocks.Status().Lost) == 0 {
			continue
		}
		if err := m.inspectHome(ctx); err != nil && m.life.Err() == nil { // else its successor will
			return err
		}
	}
	if !leads {
		return nil
	}
	return e.inspectHome(ctx)
}

func (e *Engine) inspectHome(ctx context.Context) error {
	done := make(chan struct{})
	for ask := e.home.inspections; ; ask = nil {
		select {
		case ask <- done:
		case <-done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-e.life.Done():
			return fmt.Errorf("look for lost messages: %w", context.Cause(e.life))
		}
	}
}

// Damage says what bad blocks have done to the queues.
func (e *Engine) Damage() admin.Damage {
	e.mu.Lock()
	defer e.mu.Unlock()
	damage := admin.Damage{Losses: []admin.Loss{}}
	e.addDamage(&damage)
	for _, m := range e.masters {
		m.mu.Lock()
		if m.phase != stopped {
			m.addDamage(&damage)
		}
		m.mu.Unlock()
	}
	return damage
}

func (e *Engine) addDamage(damage *admin.Damage) {
	for _, v := range [...]*volume{e.home, e.scratch} {
		if v.Store == nil {
			continue
		}
		damage.LostMessages += v.Store.LostMessages
		for _, loss := range v.Store.Losses {
			damage.Losses = append(damage.Losses, describeLoss(loss))
		}
		for q := range v.withUnreadable {
			damage.UnreadableMessages += len(q.unreadable)
		}
	}
}

func describeLoss(loss store.Loss) admin.Loss {
	described := admin.Loss{Found: loss.Found.Time().UTC(), Vhost: loss.Vhost, Queue: loss.Queue, First: loss.Blocks.From, Last: loss.Blocks.Through}
	if loss.Queue != "" {
		described.Priority, described.First, described.Last = loss.Messages.From.Priority(), loss.Messages.From.Number(), (loss.Messages.To - 1).Number()
	}
	return described
}

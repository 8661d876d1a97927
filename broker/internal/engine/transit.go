package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/store"
)

// This file keeps messages that are bound for other volumes: dead letters, and the
// spool. Each is committed to a transit queue, whose courier sends it under the number
// of its place there, and removes it once its queues have it. So a crash neither loses
// nor repeats one. Each engine starts transit queues of its own, and gives no number twice.

const (
	// transitGrace is how long a client's next method waits for its dead letters to arrive.
	transitGrace = time.Second

	transitBatchMessages = 256
	transitBatchBytes    = 4 << 20
)

// transits are an engine's transit queues.
type transits struct {
	lines map[transitLineName]*transitLine
	open  map[transitName]*liveQueue
	// halts counts the backups for whose sake couriers neither send nor remove anything.
	halts int
}

// transitLine is the transit queues whose messages must leave in order, the oldest first.
type transitLine struct {
	queues []*liveQueue
	served bool
}

type transitLineName struct {
	vhost     string
	on        *volume
	insistent bool
}

// transitName has a Transit with no Stream.
type transitName struct {
	store.Transit
	on          *volume
	vhost, name string
}

func (t *transits) idle() bool {
	for _, l := range t.lines {
		if l.next() != nil {
			return false
		}
	}
	return true
}

// past returns a condition that holds once those that are in transit now have left.
func (t *transits) past() func() bool {
	ends := map[*liveQueue]store.Seq{}
	for _, q := range t.open {
		if q.Ready() > 0 {
			ends[q] = q.End(0)
		}
	}
	return func() bool {
		maps.DeleteFunc(ends, func(q *liveQueue, end store.Seq) bool { return q.deleted || q.End(0)-store.Seq(q.Ready()) >= end })
		return len(ends) == 0
	}
}

func (l *transitLine) next() *liveQueue {
	for _, q := range l.queues {
		if q.Ready() > 0 && !q.deleted {
			return q
		}
	}
	return nil
}

func (e *Engine) lineOf(name transitLineName) *transitLine {
	t := &e.transits
	if t.lines == nil {
		t.lines, t.open = map[transitLineName]*transitLine{}, map[transitName]*liveQueue{}
	}
	if t.lines[name] == nil {
		t.lines[name] = &transitLine{}
	}
	return t.lines[name]
}

func (q *liveQueue) lineName() transitLineName {
	return transitLineName{q.Vhost, q.volume, q.Transit.Insistent}
}

func (e *Engine) transitQueue(name transitName) *liveQueue {
	if q := e.transits.open[name]; q != nil {
		return q
	}
	definition := store.QueueDefinition{Name: name.name, Transit: name.Transit}
	definition.Transit.Stream = store.StreamID(randomID())
	q := e.privateQueue(&vhost{name: name.vhost}, name.on, definition)
	l := e.lineOf(q.lineName())
	l.queues, e.transits.open[name] = append(l.queues, q), q
	return q
}

func (e *Engine) transitForLetter(l *letter) *liveQueue {
	return e.transitQueue(transitName{Transit: store.Transit{Insistent: l.to.AtLeastOnce && l.refused == nil}, on: l.from.volume, vhost: l.from.Vhost})
}

// needsTransit reports whether a letter cannot go straight into its queues, or would overtake an earlier one.
func (e *Engine) needsTransit(l *letter, queues []*liveQueue) bool {
	earlier := e.transits.lines[transitLineName{l.from.Vhost, l.from.volume, l.to.AtLeastOnce}]
	return e.role != leader || earlier != nil && earlier.next() != nil || slices.ContainsFunc(queues, func(q *liveQueue) bool { return q.away })
}

// adoptTransits takes over those that earlier engines have left on a volume.
func (e *Engine) adoptTransits(on *volume) {
	left := slices.DeleteFunc(slices.Collect(maps.Values(on.Store.Queues)), func(q *store.Queue) bool { return !q.InTransit() })
	slices.SortFunc(left, func(a, b *store.Queue) int { return cmp.Compare(a.ID, b.ID) })
	for _, stored := range left {
		q := e.awayQueue(&vhost{name: stored.Vhost}, stored.QueueDefinition)
		if e.claim(q); q.Ready() == 0 {
			e.dropTransit(q)
			continue
		}
		l := e.lineOf(q.lineName())
		l.queues = append(l.queues, q)
	}
}

func (e *Engine) dropTransit(q *liveQueue) {
	q.deleted = true
	e.append(q.volume, store.AppendDeleteQueue(e.entry[:0], q.ID), nil)
}

func (e *Engine) dropTransits(vhost string) {
	maps.DeleteFunc(e.transits.open, func(name transitName, _ *liveQueue) bool { return name.vhost == vhost })
	maps.DeleteFunc(e.transits.lines, func(name transitLineName, l *transitLine) bool {
		if name.vhost == vhost {
			for _, q := range l.queues {
				e.dropTransit(q)
			}
		}
		return name.vhost == vhost
	})
}

// startCourier starts one for q's line, unless that has one.
func (e *Engine) startCourier(q *liveQueue) {
	l := e.lineOf(q.lineName())
	if l.served || q.Head() == nil {
		return
	}
	l.served = true
	e.pumps.Go(func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		for q := l.next(); q != nil && q.Head() != nil && e.phase != stopped; q = l.next() {
			if err := e.carryBatch(q); err != nil {
				e.fail(fmt.Errorf("pass on messages in transit: %w", err))
			}
		}
		l.served = false
	})
}

// carryBatch sees the first messages of a transit queue to their end.
func (e *Engine) carryBatch(q *liveQueue) error {
	if e.transits.halts > 0 {
		return e.awaitCouriersFree()
	}
	items := q.firstItems()
	if len(items) == 0 {
		return cmp.Or(q.volume.err(), e.commitOn(e.life, q.volume))
	}
	c := transitBatch{QueueDefinition: q.QueueDefinition, floor: uint64(items[0].Seq)}
	var err error
	e.unlocked(func() {
		if c.messages, err = readAll(q.volume.Blocks, items); err == nil {
			err = e.front.deliverBatch(e.life, c)
		} else if isUnreadable(err) { // a sweep has moved it, or is to mend it or name it as lost
			pause(e.life, retryInterval)
		}
	})
	if err == nil {
		err = e.awaitCouriersFree()
	}
	if isUnreadable(err) || q.deleted {
		return nil
	} else if err != nil {
		return err
	}
	for range items {
		if head := q.Head(); head != nil {
			q.remove(head.Seq)
			q.Pop(head)
		}
	}
	e.appendOutcomes(q)
	// The next batch's floor says that these will never come again.
	return e.commitOn(e.life, q.volume)
}

func (q *liveQueue) firstItems() (items []store.Item) {
	stored := q.volume.Store.Queues[q.ID]
	if stored == nil {
		return nil
	}
	var item store.Item
	for from, bytes := q.Head().Seq, 0; len(items) < transitBatchMessages && bytes < transitBatchBytes && stored.Index.Lane(0).First(from, &item); from = item.Seq + 1 {
		items, bytes = append(items, item), bytes+int(max(item.Ref.Length, item.Ref.BodyBytes))
	}
	return items
}

// readAll brings large bodies into memory, since the front may outlast the volume.
func readAll(from store.Blocks, items []store.Item) (messages []transitMessage, _ error) {
	var reader store.Reader
	for _, item := range items {
		m, err := reader.Message(from, item.Ref)
		if err == nil && len(m.Chunks.Blocks) > 0 {
			m.Body = make([]byte, 0, m.BodyBytes)
			for piece, unreadable := range reader.Pieces(from, m.Chunks, m.BodyBytes) {
				m.Body, err = append(m.Body, piece...), errors.Join(err, unreadable)
			}
		}
		if err != nil {
			return nil, err
		}
		if m.Chunks = (store.Chunks{}); !m.Lost {
			messages = append(messages, transitMessage{m, uint64(item.Seq) + 1})
		}
	}
	return messages, nil
}

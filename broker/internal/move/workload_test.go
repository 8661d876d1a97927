package move_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

const (
	priorities = 3
	streams    = 3
)

var (
	definition = store.QueueDefinition{ID: 1, Vhost: "/", Name: "moving"}
	// neighbour stays on home, and shares messages with the queue while that is there.
	neighbour = store.QueueDefinition{ID: 2, Vhost: "/", Name: "staying"}
)

// queue is what the clients' committed entries add up to, wherever they were written.
type queue struct {
	lanes    [priorities]lane
	receipts [streams][]store.Receipt
}

type lane struct {
	messages    []message
	end, marked store.Seq
}

type message struct {
	seq       store.Seq
	id        uint32
	bodyBytes int
	deadline  store.Deadline
	returns   uint32
}

func (m message) body() []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint32(nil, m.id), m.bodyBytes)[:m.bodyBytes]
}

// clients is what they know ahead of the commit.
type clients struct {
	next          [priorities]store.Seq
	nextNeighbour store.Seq
	lastID        uint32
}

func (w *world) newChunks() *store.Chunks { return &store.Chunks{Upload: w.random.Uint64()} }

// work is one client's entry. The queue takes none while it is sealed.
func (w *world) work() {
	v := w.serving
	if v == nil || w.oneIn(5) {
		w.churn()
		return
	}
	l := &w.truth.lanes[w.random.IntN(priorities)]
	if len(l.messages) <= w.random.IntN(w.depth) {
		w.publish(v, uint8(w.random.IntN(priorities)), []int{60, 60, 60, 600}[w.random.IntN(4)])
		return
	}
	i := w.random.IntN(len(l.messages))
	m := l.messages[i]
	switch w.random.IntN(4) {
	case 0:
		v.put(store.AppendMark(nil, definition.ID, m.seq+1), nil, func(*queue) { l.marked = max(l.marked, m.seq+1) })
	case 1:
		v.put(store.AppendReturns(nil, definition.ID, []store.Item{{Seq: m.seq, Returns: m.returns + 1}}), nil, func(*queue) {
			if i := slices.IndexFunc(l.messages, func(kept message) bool { return kept.seq == m.seq }); i >= 0 {
				l.messages[i].returns = m.returns + 1
			}
		})
	default:
		span := store.Span{From: m.seq, To: l.messages[min(i+w.random.IntN(3), len(l.messages)-1)].seq + 1}
		v.put(store.AppendRemove(nil, definition.ID, []store.Span{span}), nil, func(*queue) {
			l.messages = slices.DeleteFunc(l.messages, func(m message) bool { return span.From <= m.seq && m.seq < span.To })
		})
	}
}

// churn makes garbage on home, which is swept whether the queue is there or not.
func (w *world) churn() {
	m := store.Message{BodyBytes: 200, Body: make([]byte, 200)}
	w.home.put(store.AppendRemove(nil, neighbour.ID, []store.Span{{To: w.nextNeighbour}}), nil)
	w.home.put(store.AppendEnqueue(nil, []store.Target{{Queue: neighbour.ID, Seq: w.nextNeighbour}}, &m), m.Body)
	w.nextNeighbour++
}

func (w *world) publish(v *volume, priority uint8, maxBytes int) {
	w.lastID++
	m := message{seq: w.next[priority], id: w.lastID, bodyBytes: w.random.IntN(maxBytes), deadline: store.Deadline(max(0, w.random.Int64N(200)-100))}
	w.next[priority]++
	stored := store.Message{RoutingKey: binary.BigEndian.AppendUint32(nil, m.id), BodyBytes: uint64(m.bodyBytes), Body: m.body()}
	if m.bodyBytes > pieceBytes {
		stored.Chunks, stored.Body = *w.newChunks(), nil
		for piece := range slices.Chunk(m.body(), pieceBytes) {
			stored.Chunks.Blocks = append(stored.Chunks.Blocks, v.put(store.AppendChunk(nil, stored.Chunks.Upload, len(stored.Chunks.Blocks), len(piece)), piece))
		}
		v.holds = append(v.holds, &replicate.Range{From: stored.Chunks.Oldest(), Through: v.end() + 1})
	}
	targets := []store.Target{{Queue: definition.ID, Seq: m.seq, Deadline: m.deadline, Marked: w.oneIn(8)}}
	if v == w.home && w.oneIn(4) {
		targets = append(targets, store.Target{Queue: neighbour.ID, Seq: w.nextNeighbour})
		w.nextNeighbour++
	}
	v.put(store.AppendEnqueue(nil, targets, &stored), stored.Body, func(q *queue) {
		l := &q.lanes[priority]
		if l.messages, l.end = append(l.messages, m), m.seq+1; targets[0].Marked {
			l.marked = l.end
		}
	})
	number := uint64(m.id)
	receipt := store.Receipt{Stream: store.StreamID(w.random.IntN(streams)), Number: number, Floor: number - min(number, 12), Refused: w.oneIn(4)}
	v.put(store.AppendReceipt(nil, definition.ID, receipt), nil, func(q *queue) {
		kept := &q.receipts[receipt.Stream]
		*kept = append(slices.DeleteFunc(*kept, func(r store.Receipt) bool { return r.Number <= receipt.Floor }), receipt)
	})
}

// differs says how a store's queue is not the one that the clients have made.
func (q *queue) differs(s *store.Store, from store.Blocks) error {
	x := &s.Queues[definition.ID].Index
	for priority, want := range q.lanes {
		got, first := x.Lane(uint8(priority)), store.FirstSeq(uint8(priority))
		messages, err := readLane(got, from)
		if err != nil {
			return err
		} else if !slices.Equal(messages, want.messages) || max(got.End(), first) != max(want.end, first) || got.Marked() != want.marked {
			return fmt.Errorf("lane %d is %v, not %v", priority, lane{messages, got.End(), got.Marked()}, want)
		}
	}
	for id, receipts := range q.receipts {
		if len(receipts) == 0 {
			continue
		}
		last := receipts[len(receipts)-1]
		for number := max(last.Floor, 1); number <= last.Number+1; number++ {
			known, refused := x.Receipts.Find(store.StreamID(id), number)
			i := slices.IndexFunc(receipts, func(r store.Receipt) bool { return r.Number == number })
			if known != (i >= 0 || number == last.Floor) || i >= 0 && refused != receipts[i].Refused {
				return fmt.Errorf("publish %d is known: %t, refused: %t, after %v", number, known, refused, receipts)
			}
		}
	}
	return s.Err()
}

func readLane(l *store.Lane, from store.Blocks) (messages []message, _ error) {
	var reader store.Reader
	for item, next := (store.Item{}), store.Seq(0); l.First(next, &item); next = item.Seq + 1 {
		stored, err := reader.Message(from, item.Ref)
		if err != nil {
			return nil, err
		}
		body := slices.Clone(stored.Body)
		if len(stored.Chunks.Blocks) > 0 {
			for piece, err := range reader.Pieces(from, stored.Chunks, stored.BodyBytes) {
				if body = append(body, piece...); err != nil {
					return nil, err
				}
			}
		}
		m := message{item.Seq, binary.BigEndian.Uint32(stored.RoutingKey), int(item.Ref.BodyBytes), item.Deadline, item.Returns}
		if messages = append(messages, m); !bytes.Equal(body, m.body()) {
			return nil, fmt.Errorf("%v has another body", m)
		}
	}
	return messages, nil
}

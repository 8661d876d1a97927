package queue

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/broker/internal/store"
)

// machine drives a Queue as the broker does, against a log that commits late
// and can lose its tail.
type machine struct {
	store   *store.Store
	queue   *Queue
	pending [][]byte
	held    []store.Item
	seen    map[store.Seq]bool // ever delivered
}

func (m *machine) index() *store.Index { return &m.store.Queues[1].Index }

func (m *machine) commit(t *rapid.T, entries int) {
	if err := m.store.Apply(slices.Concat(m.pending[:entries]...)); err != nil {
		t.Fatal(err)
	}
	m.pending = m.pending[entries:]
}

func (m *machine) deliver(t *rapid.T, lookahead int) (store.Seq, bool) {
	var seq store.Seq
	head := m.queue.Head()
	ok := head != nil && m.queue.Deliverable(head)
	if ok {
		seq = head.Seq
		if m.seen[head.Seq] && !head.Redelivered {
			t.Fatalf("message %d came again without the flag", head.Seq)
		}
		m.queue.Pop(head)
		m.seen[head.Seq] = true
		m.held = append(m.held, head.Item)
	}
	for priority := range m.queue.Lanes() {
		if below, raised := m.queue.RaiseMark(uint8(priority), lookahead); raised {
			m.pending = append(m.pending, store.AppendMark(nil, 1, below))
		}
	}
	return seq, ok
}

func (m *machine) release(t *rapid.T) store.Item {
	if len(m.held) == 0 {
		t.Skip("nothing is held")
	}
	i := rapid.IntRange(0, len(m.held)-1).Draw(t, "which")
	item := m.held[i]
	m.held = slices.Delete(m.held, i, i+1)
	return item
}

func TestEveryRepeatIsFlaggedAndNothingIsStranded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{store: store.New(nil, 0), seen: map[store.Seq]bool{}}
		m.pending = [][]byte{store.AppendQueue(nil, store.QueueDefinition{ID: 1})}
		m.commit(t, 1)
		m.queue = New(m.index())
		lookahead := rapid.IntRange(0, 4)
		t.Repeat(map[string]func(*rapid.T){
			"publish": func(t *rapid.T) {
				for range rapid.IntRange(1, 5).Draw(t, "count") {
					priority, size := rapid.SampledFrom([]uint8{0, 0, 2, 255}).Draw(t, "priority"), rapid.Uint32Max(9).Draw(t, "size")
					seq, marked := m.queue.Enqueue(priority, size, lookahead.Draw(t, "lookahead"))
					if rapid.Bool().Draw(t, "promised") {
						m.queue.Promise(priority)
					}
					m.pending = append(m.pending, store.AppendEnqueue(nil, []store.Target{{Queue: 1, Seq: seq, Marked: marked}}, &store.Message{BodyBytes: uint64(size)}))
				}
			},
			"commit": func(t *rapid.T) { m.commit(t, len(m.pending)) },
			"deliver": func(t *rapid.T) {
				for range 3 {
					m.deliver(t, lookahead.Draw(t, "lookahead"))
				}
			},
			"requeue": func(t *rapid.T) { m.queue.Requeue(m.release(t)) },
			"ack": func(t *rapid.T) {
				m.pending = append(m.pending, store.AppendRemove(nil, 1, store.Extend(nil, m.release(t).Seq)))
			},
			"purge": func(*rapid.T) { m.pending = append(m.pending, store.AppendRemove(nil, 1, m.queue.Purge())) },
			"fail over": func(t *rapid.T) {
				m.commit(t, rapid.IntRange(0, len(m.pending)).Draw(t, "surviving"))
				m.pending, m.held, m.queue = nil, nil, New(m.index())
			},
		})

		m.commit(t, len(m.pending))
		ready := m.queue.Ready()
		known, stored := Tally{ready, m.queue.ReadyBytes()}, Tally{}
		for _, item := range m.held {
			known.Add(+1, item.Ref.BodyBytes)
		}
		for priority := range m.index().Lanes() {
			lane := m.index().Lane(uint8(priority))
			stored = Tally{stored.Messages + lane.Len(), stored.Bytes + lane.Bytes()}
		}
		if known != stored {
			t.Fatalf("%+v are ready or held, of %+v stored", known, stored)
		}
		var order []store.Seq
		for range 2*ready + 2 {
			if seq, ok := m.deliver(t, 1); ok {
				order = append(order, seq)
			}
			m.commit(t, len(m.pending))
		}
		inOrder := slices.IsSortedFunc(order, func(a, b store.Seq) int {
			return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), cmp.Compare(a, b))
		})
		if len(order) != ready || !inOrder || m.queue.Uncommitted() || m.queue.Backlog() != (Tally{}) {
			t.Fatalf("%d were ready, and %v came", ready, order)
		}
	})
}

func TestPaceForgets(t *testing.T) {
	var pace Pace
	start := time.Unix(1, 0)
	pace.Add(start)
	pace.Add(start)
	for windows, want := range []int{2, 2, 0} {
		if got := pace.Recent(start.Add(time.Duration(windows) * paceWindow)); got != want {
			t.Errorf("after %d windows: %d, want %d", windows, got, want)
		}
	}
}

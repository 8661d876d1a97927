package queue

import (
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
	head, ok := m.queue.Head()
	if ok = ok && m.queue.Deliverable(head); ok {
		if m.seen[head.Seq] && !head.Redelivered {
			t.Fatalf("message %d came again without the flag", head.Seq)
		}
		m.queue.Pop()
		m.seen[head.Seq] = true
		m.held = append(m.held, head.Item)
	}
	if below, raised := m.queue.RaiseMark(lookahead); raised {
		m.pending = append(m.pending, store.AppendMark(nil, 1, below))
	}
	return head.Seq, ok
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
		m := &machine{store: store.New(), seen: map[store.Seq]bool{}}
		m.pending = [][]byte{store.AppendQueue(nil, store.QueueDefinition{ID: 1})}
		m.commit(t, 1)
		m.queue = New(m.index())
		lookahead := rapid.IntRange(0, 4)
		t.Repeat(map[string]func(*rapid.T){
			"publish": func(t *rapid.T) {
				for range rapid.IntRange(1, 5).Draw(t, "count") {
					seq, marked := m.queue.Enqueue(lookahead.Draw(t, "lookahead"))
					m.pending = append(m.pending, store.AppendEnqueue(nil, []store.Target{{Queue: 1, Seq: seq, Marked: marked}}, &store.Message{}))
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
		if ready+len(m.held) != m.index().Len() {
			t.Fatalf("%d ready and %d held, of %d stored", ready, len(m.held), m.index().Len())
		}
		var order []store.Seq
		for range 2*ready + 2 {
			if seq, ok := m.deliver(t, 1); ok {
				order = append(order, seq)
			}
			m.commit(t, len(m.pending))
		}
		if len(order) != ready || !slices.IsSorted(order) || m.queue.Uncommitted() {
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

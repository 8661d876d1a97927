package store

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// volume is a log in memory. The last block is open.
type volume struct{ blocks [][]byte }

func (v *volume) Read(block uint64) ([]byte, error) { return v.blocks[block-1], nil }

func (v *volume) add(parts ...[]byte) (block uint64) {
	open := &v.blocks[len(v.blocks)-1]
	*open = append(*open, slices.Concat(parts...)...)
	return uint64(len(v.blocks))
}

func (v *volume) commit(t rapid.TB, s *Store) {
	if err := s.Apply(v.blocks[len(v.blocks)-1]); err != nil {
		t.Fatal(err)
	}
	v.blocks = append(v.blocks, nil)
}

func bodies(t rapid.TB, v *volume, index *Lane) map[Seq]string {
	var reader Reader
	found := map[Seq]string{}
	for item, from := new(Item), Seq(0); index.First(from, item); from = item.Seq + 1 {
		m, err := reader.Message(v, item.Ref)
		if err != nil || uint64(item.Ref.BodyBytes) != m.BodyBytes || string(m.RoutingKey) != "key" {
			t.Fatalf("message %d: %+v, %v", item.Seq, m, err)
		}
		body := bytes.Clone(m.Body)
		if m.Chunks.Blocks != nil {
			for piece, err := range reader.Pieces(v, m.Chunks, m.BodyBytes) {
				if err != nil {
					t.Fatal(err)
				}
				body = append(body, piece...)
			}
		}
		found[item.Seq] = string(body)
	}
	return found
}

type modelQueue struct {
	bodies      map[Seq]string
	end, marked Seq
}

func TestReplayAgreesWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v, s := &volume{blocks: [][]byte{nil}}, New(nil, 0)
		model := map[QueueID]*modelQueue{}
		var lastID QueueID
		var uploads uint64
		pick := func(t *rapid.T) (QueueID, *modelQueue) {
			if len(model) == 0 {
				t.Skip("no queue")
			}
			id := rapid.SampledFrom(slices.Sorted(maps.Keys(model))).Draw(t, "queue")
			return id, model[id]
		}
		enqueue := func(m Message, body string, marked bool) {
			var targets []Target
			for _, id := range slices.Sorted(maps.Keys(model)) {
				q := model[id]
				targets = append(targets, Target{Queue: id, Seq: q.end, Marked: marked})
				q.bodies[q.end] = body
				if q.end++; marked {
					q.marked = q.end
				}
			}
			m.RoutingKey, m.BodyBytes = []byte("key"), uint64(len(body))
			v.add(AppendEnqueue(nil, targets, &m), m.Body)
		}
		t.Repeat(map[string]func(*rapid.T){
			"declare": func(*rapid.T) {
				lastID++
				model[lastID] = &modelQueue{bodies: map[Seq]string{}}
				v.add(AppendQueue(nil, QueueDefinition{ID: lastID}))
			},
			"delete": func(t *rapid.T) {
				id, _ := pick(t)
				delete(model, id)
				v.add(AppendDeleteQueue(nil, id), AppendRemove(nil, id, []Span{{0, 9}}))
			},
			"publish": func(t *rapid.T) {
				marked := rapid.Bool().Draw(t, "marked")
				for i := range rapid.IntRange(1, 2*pageSlots).Draw(t, "count") {
					body := fmt.Sprint(len(v.blocks), i)
					enqueue(Message{Body: []byte(body)}, body, marked)
				}
			},
			"publish in chunks, beside an orphan": func(t *rapid.T) {
				uploads += 2
				chunks := Chunks{Upload: uploads}
				for i, piece := range []string{"one", "two", "three"} {
					v.add(AppendChunk(nil, uploads-1, i, 6), []byte("orphan"))
					chunks.Blocks = append(chunks.Blocks, v.add(AppendChunk(nil, uploads, i, len(piece)), []byte(piece)))
					if rapid.Bool().Draw(t, "new block") {
						v.commit(t, s)
					}
				}
				enqueue(Message{Chunks: chunks}, "onetwothree", false)
			},
			"mark": func(t *rapid.T) {
				id, q := pick(t)
				below := Seq(rapid.Uint64Max(uint64(q.end)).Draw(t, "below"))
				q.marked = max(q.marked, below)
				v.add(AppendMark(nil, id, below))
			},
			"remove": func(t *rapid.T) {
				id, q := pick(t)
				from := Seq(rapid.Uint64Max(uint64(q.end)).Draw(t, "from"))
				to := from + Seq(rapid.Uint64Max(3*pageSlots).Draw(t, "count"))
				maps.DeleteFunc(q.bodies, func(seq Seq, _ string) bool { return from <= seq && seq < to })
				v.add(AppendRemove(nil, id, []Span{{from, to}}))
			},
			"commit": func(t *rapid.T) { v.commit(t, s) },
		})
		v.commit(t, s)
		if len(s.Queues) != len(model) || s.LastQueueID != lastID {
			t.Fatalf("%d queues up to id %d, want %d up to %d", len(s.Queues), s.LastQueueID, len(model), lastID)
		}
		for id, want := range model {
			index := s.Queues[id].Index.Lane(0)
			got := &modelQueue{bodies(t, v, index), index.End(), index.Marked()}
			if !reflect.DeepEqual(got, want) || index.Len() != len(want.bodies) {
				t.Fatalf("queue %d is %+v with length %d, want %+v", id, got, index.Len(), want)
			}
		}
	})
}

func TestAnItemKeepsItsPriorityDeadlineAndReturns(t *testing.T) {
	seq, s := FirstSeq(255)+5, New(nil, 0)
	err := s.Apply(slices.Concat(
		AppendQueue(nil, QueueDefinition{ID: 1}),
		AppendEnqueue(nil, []Target{{Queue: 1, Seq: seq, Deadline: 1 << 52}}, &Message{BodyBytes: 9}),
		AppendReturns(nil, 1, []Item{{Seq: seq, Returns: 3}, {Seq: seq - 1, Returns: 8}})))
	lane := s.Queues[1].Index.Lane(255)
	if item := new(Item); !lane.First(0, item) || err != nil || item.Seq != seq || item.Deadline != 1<<52 || item.Returns != 3 || lane.Bytes() != 9 {
		t.Fatalf("got %+v, error %v", item, err)
	}
	if err := s.Apply(AppendRemove(nil, 1, Extend(nil, seq))); err != nil || len(lane.returns) > 0 || lane.Bytes() != 0 {
		t.Errorf("left with %+v, error %v", lane, err)
	}
}

func TestDefinitionsAreReplayed(t *testing.T) {
	user := User{Name: "app", PasswordHash: []byte{1, 2}, Tags: []string{"administrator"}}
	catalog := newCatalog()
	catalog.Vhosts["/"], catalog.Users["app"] = Vhost{Name: "/"}, user
	kept := Exchange{ExchangeName: ExchangeName{"/", "kept"}, Type: "topic", Internal: true, Arguments: "x"}
	gone := Exchange{ExchangeName: ExchangeName{"/", "gone"}, Type: "fanout"}
	queue := QueueDefinition{ID: 4, Vhost: "/", Name: "q\xff", AutoDelete: true, Arguments: "y"}
	binding, undone := Binding{"kept", "a.*", "z"}, Binding{"kept", "a.*", ""}
	got := New(nil, 0)
	err := got.Apply(slices.Concat(
		AppendUser(AppendVhost(AppendFormat(nil), Vhost{Name: "/"}), user),
		AppendExchange(nil, kept), AppendExchange(nil, gone), AppendQueue(nil, queue),
		AppendBind(nil, 4, binding), AppendBind(nil, 4, undone), AppendBind(nil, 4, Binding{Exchange: "gone"}),
		AppendBindExchange(nil, kept.ExchangeName, binding), AppendBindExchange(nil, kept.ExchangeName, undone),
		AppendBindExchange(nil, kept.ExchangeName, Binding{Exchange: "gone"}), AppendBindExchange(nil, gone.ExchangeName, binding),
		AppendUnbindExchange(nil, kept.ExchangeName, undone),
		AppendUnbind(nil, 4, undone), AppendDeleteExchange(nil, gone.ExchangeName)))
	again := New(nil, 0)
	if err = cmp.Or(err, again.Restore(Trim{First: 1}, 1, got.Snapshot())); err != nil {
		t.Fatal(err)
	}
	for _, s := range []*Store{got, again} {
		q := s.Queues[4]
		have := []any{s.Catalog, s.Exchanges, len(s.Queues), q.QueueDefinition, q.Bindings, s.ExchangeBindings, s.Founded, s.LastQueueID}
		want := []any{
			catalog, map[ExchangeName]Exchange{kept.ExchangeName: kept}, 1, queue, map[Binding]struct{}{binding: {}},
			map[ExchangeBinding]struct{}{{kept.ExchangeName, binding}: {}}, true, QueueID(4),
		}
		if !reflect.DeepEqual(have, want) {
			t.Errorf("got %+v, want %+v", have, want)
		}
	}
	err = got.Apply(AppendDeleteQueue(AppendUnbindExchange(nil, kept.ExchangeName, binding), 4))
	if err != nil || len(got.bindingsByExchange) > 0 {
		t.Errorf("with no bindings left: got %+v, error %v", got.bindingsByExchange, err)
	}
}

func TestASnapshotsDefinitionsAreNoOlderThanItself(t *testing.T) {
	s := New(nil, 0)
	if err := s.Restore(Trim{First: 3, AsOf: 9}, 10, AppendVhost(AppendFormat(nil), Vhost{Name: "/"})); err != nil || s.DefinedAt() < 9 {
		t.Errorf("they are said to end at block %d: %v", s.DefinedAt(), err)
	}
}

func TestABlockThatCannotBeUnderstoodStopsReplay(t *testing.T) {
	enqueue := AppendEnqueue(nil, []Target{{Queue: 1}}, &Message{})
	for payload, want := range map[string]string{
		"\x01\x01\x00\x00\x00\x02": "format 2",
		"\x7f\x00\x00\x00\x00":     "unknown entry kind 127",
		"\x02\x09\x00\x00\x00":     "malformed",
		"\x02\x01\x00\x00\x00\x05": "malformed",
		"\x02\x01":                 "malformed",
		string(slices.Concat(AppendQueue(nil, QueueDefinition{ID: 1}), enqueue, enqueue)): "already has",
	} {
		s := New(nil, 0)
		if err := s.Apply([]byte(payload)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", payload, err, want)
		}
		if s.Apply(nil) == nil || s.Applied != 0 {
			t.Errorf("%q: replay went on", payload)
		}
	}
}

func TestAKeyOfTheWrongSizeIsPassedOver(t *testing.T) {
	v, s := &volume{blocks: [][]byte{nil}}, New(nil, 0)
	v.add(AppendQueue(nil, QueueDefinition{ID: 1}))
	for i, body := range [][]byte{make([]byte, 15), make([]byte, 16)} {
		v.add(AppendEnqueue(nil, []Target{{Queue: 1, Seq: SingleKeys + Seq(i)}}, &Message{BodyBytes: uint64(len(body)), Body: body}), body)
	}
	v.commit(t, s)
	s.ReadKeys(v)
	if singles := s.Queues[1].Index.Singles(); len(singles) != 1 || Seq(singles[0].Number) != SingleKeys+1 {
		t.Errorf("read %v, want only the second", singles)
	}
}

package store

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/replicate"
)

// mapShelf is a shelf in memory.
type mapShelf map[string][]byte

func (s mapShelf) Get(key string) ([]byte, error) { return s[key], nil }
func (s mapShelf) Prefetch(string)                {}
func (s mapShelf) Clear()                         { clear(s) }

func (s mapShelf) Scan(prefix string, each func(string, []byte)) error {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if strings.HasPrefix(key, prefix) {
			each(key, s[key])
		}
	}
	return nil
}

func (s mapShelf) Put(changes map[string][]byte) {
	for key, value := range changes {
		if s[key] = slices.Clone(value); value == nil {
			delete(s, key)
		}
	}
}

// restored returns a store that starts from a trim of all that s has replayed but its last block.
func restored(t rapid.TB, v *volume, s *Store, shelf Shelf) *Store {
	fresh := New(shelf, 0)
	if err := fresh.Restore(Trim{First: s.Applied, AsOf: s.Applied}, s.Applied, s.Snapshot()); err != nil {
		t.Fatal(err)
	}
	if err := fresh.Apply(v.blocks[s.Applied-1]); err != nil {
		t.Fatal(err)
	}
	return fresh
}

func TestReceiptsAgreeWithAModel(t *testing.T) {
	const queue, streams, numbers = 1, 3, 24
	rapid.Check(t, func(t *rapid.T) {
		v, shelf := &volume{blocks: [][]byte{nil}}, mapShelf{}
		s := New(shelf, 0)
		v.add(AppendFormat(nil), AppendQueue(nil, QueueDefinition{ID: queue, Name: "q"}))
		v.commit(t, s)
		var ahead Receipts
		floors, refusals := map[StreamID]uint64{}, map[[2]uint64]bool{}
		t.Repeat(map[string]func(*rapid.T){
			"publish": func(t *rapid.T) {
				r := Receipt{Stream: StreamID(rapid.IntRange(1, streams).Draw(t, "stream")), Number: rapid.Uint64Range(1, numbers).Draw(t, "number")}
				r.Floor, r.Refused = rapid.Uint64Max(r.Number-1).Draw(t, "floor"), rapid.Bool().Draw(t, "refused")
				if known, _ := ahead.Find(r.Stream, r.Number); known {
					return
				}
				floors[r.Stream], refusals[[2]uint64{uint64(r.Stream), r.Number}] = max(floors[r.Stream], r.Floor), r.Refused
				ahead.Add(r)
				v.add(AppendReceipt(nil, queue, r))
				v.commit(t, s)
			},
			"restart from a checkpoint": func(t *rapid.T) {
				s.Save(replicate.Stamp{})
				var err error
				if s, _, err = Load(shelf, 0); err != nil {
					t.Fatal(err)
				}
			},
			"restart from a trim": func(t *rapid.T) { s = restored(t, v, s, shelf) },
			"fork":                func(*rapid.T) { ahead = s.Queues[queue].Index.Receipts.Fork() },
			"": func(t *rapid.T) {
				for id := StreamID(1); id <= streams; id++ {
					for n := uint64(1); n <= numbers; n++ {
						wantRefused, answered := refusals[[2]uint64{uint64(id), n}]
						for _, receipts := range []*Receipts{&ahead, &s.Queues[queue].Index.Receipts} {
							// Nobody hears how one fared that will not be sent again.
							if known, refused := receipts.Find(id, n); known != (answered || n <= floors[id]) || n > floors[id] && refused != wantRefused {
								t.Fatalf("number %d of stream %d is known: %t, refused: %t", n, id, known, refused)
							}
						}
					}
				}
			},
		})
	})
}

func TestTheStreamThatWasUsedLongestAgoIsForgotten(t *testing.T) {
	v, s := &volume{blocks: [][]byte{nil}}, New(nil, 0)
	v.add(AppendFormat(nil), AppendQueue(nil, QueueDefinition{ID: 1, Name: "q"}))
	for id := range StreamID(maxStreams) {
		v.add(AppendReceipt(nil, 1, Receipt{Stream: maxStreams - id, Number: 1}))
	}
	v.add(AppendReceipt(nil, 1, Receipt{Stream: maxStreams, Number: 2}))
	v.commit(t, s)
	receipts := restored(t, v, s, nil).Queues[1].Index.Receipts.Fork()
	receipts.Add(Receipt{Stream: maxStreams + 1, Number: 1})
	for id := StreamID(1); id <= maxStreams+1; id++ {
		if known, _ := receipts.Find(id, 1); known != (id != maxStreams-1) {
			t.Errorf("stream %d is known: %t", id, known)
		}
	}
}

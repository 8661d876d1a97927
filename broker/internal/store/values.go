package store

import (
	"errors"
	"fmt"

	"github.com/warrenmq/warren/broker/internal/keyspace"
	"github.com/warrenmq/warren/replicate"
)

// The deduplication store's records are messages too, in a third lane of keys of a
// queue that is in no virtual host. A write enqueues one, and removes the one before.
const (
	valuesName = "warren.dedup-store"
	valueLane  = 2<<priorityShift | keyBit
)

// ValuesQueue defines the deduplication store's queue.
func ValuesQueue(id QueueID) QueueDefinition { return QueueDefinition{ID: id, Name: valuesName} }

// HoldsValues reports whether the queue is the deduplication store's.
func (q *QueueDefinition) HoldsValues() bool { return q.Vhost == "" && q.Name == valuesName }

// Hidden reports whether the queue is one that no client or operator sees.
func (q *QueueDefinition) Hidden() bool { return q.InTransit() || q.HoldsValues() }

// Values is the records that have been read so far. Every copy keeps it up, so that a takeover has little to read.
type Values struct {
	// Queue is zero until the first write.
	Queue QueueID
	Table *keyspace.Table
	// Next is above every number that has been read.
	Next Seq
	// Strays are in the lane but not in the table, since damage has taken them or their removal.
	Strays []Seq

	places map[Seq]int32
}

func newValues(queue QueueID) Values {
	return Values{Queue: queue, Table: &keyspace.Table{}, Next: valueLane, places: map[Seq]int32{}}
}

// ReadValues reads the records that have come since the last call. It passes over those that
// are lost. It stops at one that it may be able to read later, and says why.
func (s *Store) ReadValues(from Blocks) error {
	v := &s.values
	q := s.Queues[v.Queue]
	if q == nil || s.valuesLent {
		return nil
	} else if s.Applied < s.Base.Anchor {
		return errors.New("the replay has yet to reach the last trim")
	}
	var reader Reader
	lane := q.Index.LaneOf(valueLane)
	for item := (Item{}); lane.First(v.Next, &item); v.Next = item.Seq + 1 {
		m, err := reader.Message(from, item.Ref)
		if err != nil && !errors.Is(err, replicate.ErrLost) {
			return fmt.Errorf("read a key: %w", err)
		}
		v.add(item.Seq, m.Body)
	}
	if err := s.Err(); err != nil {
		return err
	}
	v.Next = max(v.Next, lane.End())
	return nil
}

func (v *Values) add(seq Seq, body []byte) {
	record, whole := keyspace.Decode(body, uint64(seq))
	if !whole {
		v.Strays = append(v.Strays, seq)
		return
	}
	place, replaced := v.Table.Put(record)
	if v.places[seq] = place; replaced != 0 {
		delete(v.places, Seq(replaced))
		v.Strays = append(v.Strays, Seq(replaced))
	}
}

// forget takes the spans of a remove entry.
func (v *Values) forget(spans scanner) {
	for len(v.places) > 0 && spans.more() {
		span := spans.span()
		for seq := span.From; seq < min(span.To, v.Next); seq++ {
			if place, read := v.places[seq]; read {
				v.Table.Vacate(place)
				delete(v.places, seq)
			}
		}
	}
}

// LendValues gives all records to an engine, which changes them ahead of the commit. The store reads no more until ReclaimValues.
func (s *Store) LendValues(from Blocks) (Values, error) {
	if err := s.ReadValues(from); err != nil {
		return Values{}, err
	}
	lent := s.values
	s.values, s.valuesLent, lent.places = newValues(lent.Queue), true, nil
	return lent, nil
}

// ReclaimValues has the store read them afresh, since not all of the engine's changes may have been committed.
func (s *Store) ReclaimValues() { s.valuesLent = false }

package store

import (
	"errors"
	"slices"

	"github.com/warrenmq/warren/broker/internal/dedup"
	"github.com/warrenmq/warren/replicate"
)

// A queue's deduplication keys are messages, in two lanes that no consumer sees. So they
// are copied forward, moved, checkpointed and backed up with the rest of the queue.
const (
	keyBit Seq = 1 << (priorityShift - 1)

	// SingleKeys starts the lane whose bodies are one dedup.Key each, with its deadline as the message's.
	SingleKeys = keyBit
	// KeyRuns starts the lane whose bodies are each a dedup.Run.
	KeyRuns = 1<<priorityShift | keyBit
)

// IsKey reports whether s is in a lane of keys.
func (s Seq) IsKey() bool { return s&keyBit != 0 }

// keys is what has been read of an index's lanes of keys. It is in no checkpoint.
type keys struct {
	singles dedup.Singles
	runs    dedup.Finder
	// These are the first of each lane that are unread.
	nextSingle, nextRun Seq
}

// ReadKeys reads the keys that have come since the last call. A key that it cannot
// read is as good as forgotten, which may let a duplicate in but never drops a message.
func (s *Store) ReadKeys(from Blocks) {
	if s.gathering() {
		return
	}
	var reader Reader
	for x := range s.pager.unreadKeys {
		k, singles, runs := &x.keys, x.LaneOf(SingleKeys), x.LaneOf(KeyRuns)
		singlesRead := singles.readNew(&reader, from, &k.nextSingle, func(item Item, body []byte) {
			if len(body) == len(dedup.Key{}) { // a backup may have brought anything
				k.singles = append(k.singles, dedup.Single{Record: dedup.Record{Key: dedup.Key(body), Deadline: int64(item.Deadline)}, Number: uint64(item.Seq)})
			}
		})
		runsRead := runs.readNew(&reader, from, &k.nextRun, func(item Item, body []byte) { k.runs.Add(uint64(item.Seq), body) })
		k.singles = k.singles.From(uint64(singles.Start()))
		if k.runs.Forget(uint64(runs.Start())); singlesRead && runsRead {
			delete(s.pager.unreadKeys, x)
		}
	}
}

// readNew passes over what is damaged. It stops short at a block that it may be able to read later.
func (l *Lane) readNew(reader *Reader, from Blocks, next *Seq, each func(Item, []byte)) (finished bool) {
	for item := (Item{}); l.First(*next, &item); *next = item.Seq + 1 {
		switch m, err := reader.Message(from, item.Ref); {
		case errors.Is(err, replicate.ErrDamaged), errors.Is(err, replicate.ErrLost), m.Lost:
		case err != nil:
			return false
		default:
			each(item, m.Body)
		}
	}
	return true
}

// HasKeys reports whether the queue has ever had one.
func (x *Index) HasKeys() bool { return len(x.keyLanes) > 0 }

// KeySpans returns the numbers of all its keys.
func (x *Index) KeySpans() (spans []Span) {
	for i := range x.keyLanes {
		spans = append(spans, x.keyLanes[i].spans()...)
	}
	return spans
}

// Singles returns the keys that are in no run yet, as of the last ReadKeys.
func (x *Index) Singles() dedup.Singles { return slices.Clone(x.keys.singles) }

// InRun reports whether a run from a number on has a key whose deadline is yet to come.
// It reads a block if so, and very seldom if not.
func (x *Index) InRun(from Blocks, first Seq, key dedup.Key, now Deadline) bool {
	var item Item
	for number := range x.keys.runs.Candidates(key) {
		seq := Seq(number)
		if seq < first || !x.LaneOf(seq).First(seq, &item) || item.Seq != seq || item.Deadline <= now {
			continue
		}
		var reader Reader
		if m, err := reader.Message(from, item.Ref); err == nil && dedup.Run(m.Body).Has(key, int64(now)) {
			return true
		}
	}
	return false
}

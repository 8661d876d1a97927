package queue

import (
	"github.com/warrenmq/warren/broker/internal/dedup"
	"github.com/warrenmq/warren/broker/internal/store"
)

const (
	// A run has a sixteenth of a queue's keys, within these bounds. So few are whole in memory, and few blocks hold the rest.
	runsWanted = 16
	minRunKeys = 64
)

// Keys is a queue's deduplication keys, ahead of the commit. Its methods that
// are given the committed index say which entries the caller must append.
type Keys struct {
	// recent has the singles that are not expired, until the run that takes their place is committed.
	recent dedup.Recent
	// singles and runs are the numbers that have been appended, and whose removal has not.
	singles, runs store.Span
	inRuns        int64
}

// NewKeys takes over the keys of an index, which must have been read.
func NewKeys(index *store.Index) *Keys {
	k := &Keys{singles: spanOf(index, store.SingleKeys), runs: spanOf(index, store.KeyRuns)}
	k.inRuns = index.LaneOf(store.KeyRuns).Bytes() / int64(dedup.RecordBytes)
	for _, single := range index.Singles() {
		k.recent.Add(single)
	}
	return k
}

func spanOf(index *store.Index, origin store.Seq) store.Span {
	lane := index.LaneOf(origin)
	return store.Span{From: max(lane.Start(), origin), To: max(lane.End(), origin)}
}

// Len counts the keys. Those in a run count until the last of them has expired.
func (k *Keys) Len() int64 { return k.inRuns + int64(k.singles.To-k.singles.From) }

// Seen reports whether a key is remembered.
func (k *Keys) Seen(index *store.Index, from store.Blocks, key dedup.Key, now store.Deadline) bool {
	return k.recent.Has(key, int64(now)) || index.InRun(from, k.runs.From, key, now)
}

// Add numbers a key, which the caller must enqueue together with its message.
func (k *Keys) Add(key dedup.Key, deadline store.Deadline) store.Seq {
	seq := k.singles.To
	k.singles.To++
	k.recent.Add(dedup.Single{Record: dedup.Record{Key: key, Deadline: int64(deadline)}, Number: uint64(seq)})
	return seq
}

// Sealed is a run, and the singles that it takes the place of.
type Sealed struct {
	Seq      store.Seq
	Deadline store.Deadline
	Run      dedup.Run
	Replaces store.Span
}

// Seal returns a run if there are singles enough for one.
func (k *Keys) Seal() (s Sealed, due bool) {
	singles := k.recent.Singles().From(uint64(k.singles.From))
	if int64(len(singles)) < min(max(k.Len()/runsWanted, minRunKeys), dedup.MaxRunKeys) {
		return s, false
	}
	singles = singles[:min(len(singles), dedup.MaxRunKeys)]
	s = Sealed{Seq: k.runs.To, Run: make(dedup.Run, 0, len(singles)*dedup.RecordBytes)}
	for _, single := range singles {
		s.Run, s.Deadline = s.Run.Append(single.Record), max(s.Deadline, store.Deadline(single.Deadline))
	}
	s.Replaces = store.Span{From: k.singles.From, To: store.Seq(singles[len(singles)-1].Number + 1)}
	k.singles.From, k.runs.To, k.inRuns = s.Replaces.To, k.runs.To+1, k.inRuns+int64(len(singles))
	return s, true
}

// Prune adds to removed the keys that have expired, and the oldest runs while at
// least limit keys are left without them. It returns when to call again, or zero for never.
func (k *Keys) Prune(removed []store.Span, index *store.Index, now store.Deadline, limit int64) (_ []store.Span, next store.Deadline) {
	k.recent.Forget(uint64(index.LaneOf(store.SingleKeys).Start()))
	kept := k.singles.To
	for _, single := range k.recent.Singles() {
		if store.Deadline(single.Deadline) > now {
			kept, next = store.Seq(single.Number), store.Deadline(single.Deadline)
			break
		}
	}
	k.recent.Forget(uint64(kept))
	removed = cut(removed, &k.singles, kept)

	var oldest store.Item
	for index.LaneOf(store.KeyRuns).First(k.runs.From, &oldest) {
		keys := int64(oldest.Ref.BodyBytes) / int64(dedup.RecordBytes)
		if oldest.Deadline > now && k.Len()-keys < limit {
			return removed, sooner(next, oldest.Deadline)
		}
		removed, k.inRuns = cut(removed, &k.runs, oldest.Seq+1), k.inRuns-keys
	}
	return removed, next
}

func sooner(orNever, deadline store.Deadline) store.Deadline {
	if orNever == 0 {
		return deadline
	}
	return min(orNever, deadline)
}

// Purge forgets every key, and adds them to removed.
func (k *Keys) Purge(removed []store.Span) []store.Span {
	k.recent, k.inRuns = dedup.Recent{}, 0
	return cut(cut(removed, &k.singles, k.singles.To), &k.runs, k.runs.To)
}

// cut moves the numbers of a span that are below another to removed.
func cut(removed []store.Span, s *store.Span, below store.Seq) []store.Span {
	if below > s.From {
		removed, s.From = append(removed, store.Span{From: s.From, To: below}), below
	}
	return removed
}

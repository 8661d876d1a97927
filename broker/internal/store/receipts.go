package store

import (
	"maps"
	"slices"
)

// maxStreams is how many a queue remembers. A publish of one that it has forgotten may be taken twice.
const maxStreams = 4096

// StreamID names a sender that numbers its publishes. It is random.
type StreamID uint64

// Receipt is the outcome of one numbered publish in one queue.
type Receipt struct {
	Stream StreamID
	// Number counts from 1. The sender will not send any up to Floor again.
	Number, Floor uint64
	Refused       bool
}

// Receipts tell a queue's repeated publishes from new ones. The zero value is ready to use.
type Receipts struct {
	streams map[StreamID]*stream
	uses    uint64
}

// stream has the outcomes above floor. They may have gaps, since a sender that routes anew may add a queue.
type stream struct {
	floor          uint64
	taken, refused runs
	lastUse        uint64
}

// Find reports whether a publish has been dealt with, and how.
func (r *Receipts) Find(id StreamID, number uint64) (known, refused bool) {
	s := r.streams[id]
	if s == nil {
		return false, false
	}
	refused = s.refused.has(number)
	return refused || number <= s.floor || s.taken.has(number), refused
}

// Add notes an outcome.
func (r *Receipts) Add(receipt Receipt) {
	s := r.open(receipt.Stream)
	if receipt.Floor > s.floor {
		s.floor, s.taken, s.refused = receipt.Floor, s.taken.above(receipt.Floor), s.refused.above(receipt.Floor)
	}
	if receipt.Refused {
		s.refused = s.refused.with(receipt.Number)
	} else {
		s.taken = s.taken.with(receipt.Number)
	}
	r.uses++
	s.lastUse = r.uses
}

func (r *Receipts) open(id StreamID) *stream {
	if s := r.streams[id]; s != nil {
		return s
	}
	if r.streams == nil {
		r.streams = map[StreamID]*stream{}
	}
	if len(r.streams) == maxStreams {
		delete(r.streams, slices.MinFunc(slices.Collect(maps.Keys(r.streams)), r.byLastUse))
	}
	r.streams[id] = &stream{}
	return r.streams[id]
}

func (r *Receipts) byLastUse(a, b StreamID) int {
	return int(r.streams[a].lastUse - r.streams[b].lastUse)
}

// Fork returns a copy that can run ahead of the commit.
func (r *Receipts) Fork() Receipts {
	fork := Receipts{uses: r.uses}
	for id, s := range r.streams {
		*fork.open(id) = stream{s.floor, slices.Clone(s.taken), slices.Clone(s.refused), s.lastUse}
	}
	return fork
}

// AppendReceipt adds an entry for one outcome. That of an enqueue must be appended in the same call.
func AppendReceipt(buf []byte, id QueueID, r Receipt) []byte {
	b := begin(buf, kindReceipt)
	b.number(uint64(id))
	b.number(uint64(r.Stream))
	b.number(r.Number)
	b.number(r.Number - r.Floor)
	b.flag(r.Refused)
	return b.end(0)
}

func (s *scanner) receipt() Receipt {
	r := Receipt{Stream: StreamID(s.number()), Number: s.number()}
	r.Floor, r.Refused = r.Number-s.number(), s.flag()
	return r
}

// streamEntries yields an entry for all that is known of each stream.
func (x *Index) streamEntries(yield func([]byte) bool) {
	for _, id := range slices.SortedFunc(maps.Keys(x.Receipts.streams), x.Receipts.byLastUse) {
		s, b := x.Receipts.streams[id], begin(nil, kindStream)
		for _, n := range [...]uint64{uint64(x.queue), uint64(id), s.floor, s.lastUse} {
			b.number(n)
		}
		b.runs(s.taken)
		b.runs(s.refused)
		if !yield(b.end(0)) {
			return
		}
	}
}

func (r *Receipts) applyStream(fields *scanner) {
	s := r.open(StreamID(fields.number()))
	s.floor, s.lastUse, s.taken, s.refused = fields.number(), fields.number(), fields.runs(), fields.runs()
	r.uses = max(r.uses, s.lastUse)
}

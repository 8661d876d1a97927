package store

import (
	"math"
	"math/bits"
	"time"
)

// Seq is a message's number in its queue. Its top byte is the message's
// priority, and the rest alone gives the order among those of that priority.
type Seq uint64

const priorityShift = 56

// FirstSeq returns the lowest number of a priority.
func FirstSeq(priority uint8) Seq { return Seq(priority) << priorityShift }

// Priority returns the priority that s is a number of.
func (s Seq) Priority() uint8 { return uint8(s >> priorityShift) }

// Origin returns the lowest number of the lane that s is in.
func (s Seq) Origin() Seq { return s &^ (keyBit - 1) }

// Number returns a message's place among those of its queue and priority, counted from 1.
func (s Seq) Number() uint64 { return uint64(s-s.Origin()) + 1 }

// seq puts the priority lowest, which keeps the number short.
func (b *builder) seq(s Seq) { b.number(bits.RotateLeft64(uint64(s), -priorityShift)) }

func (s *scanner) seq() Seq { return Seq(bits.RotateLeft64(s.number(), priorityShift)) }

// Deadline is when a message expires, in microseconds since 1970 by the clock
// of the node that took it. Zero is never.
type Deadline int64

// DeadlineAt converts a time.
func DeadlineAt(t time.Time) Deadline { return Deadline(t.UnixMicro()) }

// Time converts a deadline that is not zero.
func (d Deadline) Time() time.Time { return time.UnixMicro(int64(d)) }

// Span is the numbers, of one priority, from From up to but not including To.
type Span struct{ From, To Seq }

// Extend adds one number to spans.
func Extend(spans []Span, seq Seq) []Span {
	if n := len(spans); n > 0 && spans[n-1].To == seq {
		spans[n-1].To++
		return spans
	}
	return append(spans, Span{seq, seq + 1})
}

// Ref says where a message lies in the volume. It is zero if that is not known.
type Ref struct {
	Block          uint64
	Offset, Length uint32
	BodyBytes      uint32
	// Reach is how many blocks further back its oldest chunk lies, or the largest value if that is more.
	Reach uint32
}

// Oldest returns a block before which no part of the message lies.
func (r Ref) Oldest() uint64 {
	if r.Reach == math.MaxUint32 {
		return 0
	}
	return r.Block - uint64(r.Reach)
}

// Message is a published message. Its body is either in Body, or in chunks.
type Message struct {
	Exchange, RoutingKey []byte
	Properties           []byte // as consumers get them
	BCC                  []byte // the elements of that header, which is not among the properties
	BodyBytes            uint64
	Body                 []byte
	Chunks               Chunks
	// Lost marks what stands in for a message of which no copy was left. It keeps only BodyBytes.
	Lost bool
}

type bodyForm uint64

const (
	inline   bodyForm = 0
	inChunks bodyForm = 1
	lost     bodyForm = 2
)

func (b *builder) message(m *Message) {
	b.number(m.BodyBytes)
	switch {
	case m.Lost:
		b.number(uint64(lost))
	case len(m.Chunks.Blocks) > 0:
		b.number(uint64(inChunks))
		b.chunks(m.Chunks)
	default:
		b.number(uint64(inline))
	}
	b.bytes(m.Exchange)
	b.bytes(m.RoutingKey)
	b.bytes(m.Properties)
	b.bytes(m.BCC)
}

func (s *scanner) message() Message {
	m := Message{BodyBytes: s.number()}
	switch bodyForm(s.number()) {
	case inline:
	case inChunks:
		m.Chunks = s.chunks()
	case lost:
		m.Lost = true
	default:
		s.fail()
	}
	m.Exchange, m.RoutingKey, m.Properties, m.BCC = s.bytes(), s.bytes(), s.bytes(), s.bytes()
	m.Body = s.rest
	return m
}

// AppendMark adds an entry saying that a queue's messages below a number, and
// of its priority, may have been delivered.
func AppendMark(buf []byte, id QueueID, below Seq) []byte {
	b := begin(buf, kindMark)
	b.number(uint64(id))
	b.seq(below)
	return b.end(0)
}

// AppendRemove adds an entry that takes messages out of a queue for good.
func AppendRemove(buf []byte, id QueueID, spans []Span) []byte {
	b := begin(buf, kindRemove)
	b.number(uint64(id))
	b.spans(spans)
	return b.end(0)
}

func (b *builder) spans(spans []Span) {
	for _, span := range spans {
		b.seq(span.From)
		b.number(uint64(span.To - span.From))
	}
}

func (s *scanner) span() Span {
	from := s.seq()
	return Span{from, from + Seq(s.number())}
}

// AppendReturns adds an entry that records the Returns of a queue's items.
func AppendReturns(buf []byte, id QueueID, items []Item) []byte {
	b := begin(buf, kindReturns)
	b.number(uint64(id))
	for _, item := range items {
		b.seq(item.Seq)
		b.number(uint64(item.Returns))
	}
	return b.end(0)
}

// AppendClear adds an entry that forgets a queue's messages, numbers and receipts, and keeps its definition.
func AppendClear(buf []byte, id QueueID) []byte {
	b := begin(buf, kindClear)
	b.number(uint64(id))
	return b.end(0)
}

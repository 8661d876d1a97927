package store

import (
	"encoding/binary"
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

// Ref says where a message lies in the volume.
type Ref struct {
	Block          uint64
	Offset, Length uint32 // Length is never zero
	BodyBytes      uint32
}

// Message is a published message. Its body is either in Body, or in chunks.
type Message struct {
	Exchange, RoutingKey []byte
	Properties           []byte // as consumers get them
	BCC                  []byte // the elements of that header, which is not among the properties
	BodyBytes            uint64
	Body                 []byte
	Chunks               Chunks
}

// Chunks finds a large body: it is the chunk entries of one upload in the
// given blocks, in order. The store keeps no account of chunks, so those whose
// message never came are garbage like any consumed message. A message that is
// dead-lettered within its volume shares its chunks with the new one.
type Chunks struct {
	Upload uint64 // unique among the uploads of an epoch, and so within a block
	Blocks []uint64
}

// Target is a message's place in one queue.
type Target struct {
	Queue    QueueID
	Seq      Seq
	Deadline Deadline
	// Marked also raises the queue's mark past this message.
	Marked bool
}

// AppendEnqueue adds an entry that puts a message in queues, all but for
// m.Body, which must follow at once.
func AppendEnqueue(buf []byte, targets []Target, m *Message) []byte {
	b := begin(buf, kindEnqueue)
	b.buf = append(b.buf, 0, 0, 0, 0) // the size of the targets
	start := len(b.buf)
	for _, t := range targets {
		b.number(uint64(t.Queue))
		b.seq(t.Seq)
		b.number(uint64(t.Deadline))
		b.flag(t.Marked)
	}
	binary.LittleEndian.PutUint32(b.buf[start-4:], uint32(len(b.buf)-start))
	b.number(m.BodyBytes)
	b.bytes(m.Exchange)
	b.bytes(m.RoutingKey)
	b.bytes(m.Properties)
	b.bytes(m.BCC)
	b.number(uint64(len(m.Chunks.Blocks)))
	if len(m.Chunks.Blocks) > 0 {
		b.number(m.Chunks.Upload)
		for _, block := range m.Chunks.Blocks {
			b.number(block)
		}
	}
	return b.end(len(m.Body))
}

func (s *scanner) target() Target {
	return Target{s.queueID(), s.seq(), Deadline(s.number()), s.flag()}
}

// enqueue splits an entry that ends at offset end of a block.
func (s *scanner) enqueue(block uint64, end int) (targets []byte, ref Ref) {
	if size := s.take(4); size != nil {
		targets = s.take(uint64(binary.LittleEndian.Uint32(size)))
	}
	length := len(s.rest)
	return targets, Ref{Block: block, Offset: uint32(end - length), Length: uint32(length), BodyBytes: uint32(s.number())}
}

func (s *scanner) message() Message {
	m := Message{BodyBytes: s.number(), Exchange: s.bytes(), RoutingKey: s.bytes(), Properties: s.bytes(), BCC: s.bytes()}
	if blocks := s.count(); blocks > 0 {
		m.Chunks.Upload = s.number()
		for range blocks {
			m.Chunks.Blocks = append(m.Chunks.Blocks, s.number())
		}
	}
	m.Body = s.rest
	return m
}

// AppendChunk adds an entry for a piece of a large body, all but for the
// piece itself, which must follow at once.
func AppendChunk(buf []byte, upload uint64, pieceBytes int) []byte {
	b := begin(buf, kindChunk)
	b.number(upload)
	return b.end(pieceBytes)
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
	for _, span := range spans {
		b.seq(span.From)
		b.number(uint64(span.To - span.From))
	}
	return b.end(0)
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

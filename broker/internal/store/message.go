package store

// Seq is a message's number in its queue. It alone gives the order.
type Seq uint64

// Span is the numbers from From up to, but not including, To.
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
	Properties           []byte // as the publisher sent them
	BodyBytes            uint64
	Body                 []byte
	Chunks               Chunks
}

// Chunks finds a large body: it is the chunk entries of one upload in the
// given blocks, in order. The store keeps no account of chunks, so those whose
// message never came are garbage like any consumed message.
type Chunks struct {
	Upload uint64 // unique among the uploads of an epoch, and so within a block
	Blocks []uint64
}

// Target is a message's place in one queue.
type Target struct {
	Queue QueueID
	Seq   Seq
	// Marked also raises the queue's mark past this message.
	Marked bool
}

// AppendEnqueue adds an entry that puts a message in queues, all but for
// m.Body, which must follow at once.
func AppendEnqueue(buf []byte, targets []Target, m *Message) []byte {
	b := begin(buf, kindEnqueue)
	b.number(uint64(len(targets)))
	for _, t := range targets {
		b.number(uint64(t.Queue))
		b.number(uint64(t.Seq))
		b.flag(t.Marked)
	}
	b.number(m.BodyBytes)
	b.bytes(m.Exchange)
	b.bytes(m.RoutingKey)
	b.bytes(m.Properties)
	b.number(uint64(len(m.Chunks.Blocks)))
	if len(m.Chunks.Blocks) > 0 {
		b.number(m.Chunks.Upload)
		for _, block := range m.Chunks.Blocks {
			b.number(block)
		}
	}
	return b.end(len(m.Body))
}

func (s *scanner) target() Target { return Target{s.queueID(), Seq(s.number()), s.flag()} }

func (s *scanner) message() Message {
	m := Message{BodyBytes: s.number(), Exchange: s.bytes(), RoutingKey: s.bytes(), Properties: s.bytes()}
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

// AppendMark adds an entry saying that a queue's messages below a number may have been delivered.
func AppendMark(buf []byte, id QueueID, below Seq) []byte {
	b := begin(buf, kindMark)
	b.number(uint64(id))
	b.number(uint64(below))
	return b.end(0)
}

// AppendRemove adds an entry that takes messages out of a queue for good.
func AppendRemove(buf []byte, id QueueID, spans []Span) []byte {
	b := begin(buf, kindRemove)
	b.number(uint64(id))
	for _, span := range spans {
		b.number(uint64(span.From))
		b.number(uint64(span.To - span.From))
	}
	return b.end(0)
}

func (s *scanner) span() Span {
	from := Seq(s.number())
	return Span{from, from + Seq(s.number())}
}

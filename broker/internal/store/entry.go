package store

import (
	"encoding/binary"
	"errors"
)

// kind is an entry's first byte. The values are on disk: add, never renumber.
type kind byte

const (
	kindFormat         kind = 1
	kindVhost          kind = 2
	kindUser           kind = 3
	kindExchange       kind = 4
	kindDeleteExchange kind = 5
	kindQueue          kind = 6
	kindDeleteQueue    kind = 7
	kindBind           kind = 8
	kindUnbind         kind = 9
	kindEnqueue        kind = 10
	kindChunk          kind = 11
	kindMark           kind = 12
	kindRemove         kind = 13
	kindReturns        kind = 14
	kindBindExchange   kind = 15
	kindUnbindExchange kind = 16
	kindBegin          kind = 17
	kindCommit         kind = 18
	kindMove           kind = 19
	kindTrim           kind = 20
	kindLoss           kind = 21

	// These three stand only in snapshots and checkpoints, and a lane also ends the copy of a queue.
	kindLane     kind = 22
	kindCounters kind = 23
	kindPastLoss kind = 24

	kindReceipt kind = 25
	kindStream  kind = 26
	kindClear   kind = 27

	kindDeleteVhost      kind = 32
	kindDeleteUser       kind = 33
	kindPermission       kind = 34
	kindDeletePermission kind = 35
	kindTopicPermissions kind = 36
	kindPolicy           kind = 37
	kindDeletePolicy     kind = 38
	kindMode             kind = 39
	kindMirrored         kind = 40
	kindUnmirrored       kind = 41
	kindForced           kind = 42 // only in snapshots and checkpoints
	kindParameter        kind = 43
	kindLimits           kind = 44

	// staged is added to the kind of an entry in a group.
	staged kind = 0x80
)

const entryHeaderBytes = 5

var errMalformed = errors.New("malformed entry")

// builder writes one entry at the end of a buffer.
type builder struct {
	buf   []byte
	start int
}

func begin(buf []byte, k kind) builder {
	return builder{append(buf, byte(k), 0, 0, 0, 0), len(buf)}
}

// appendEntry adds an entry whose fields are encoded already.
func appendEntry(buf []byte, k kind, fields []byte) []byte {
	b := begin(buf, k)
	return append(b.end(len(fields)), fields...)
}

func (b *builder) number(n uint64) { b.buf = binary.AppendUvarint(b.buf, n) }

// difference is short for a number that is close to the last, on either side.
func (b *builder) difference(n, last uint64) { b.buf = binary.AppendVarint(b.buf, int64(n-last)) }

func (b *builder) flag(set bool) {
	if set {
		b.number(1)
	} else {
		b.number(0)
	}
}

func (b *builder) bytes(data []byte) {
	b.number(uint64(len(data)))
	b.buf = append(b.buf, data...)
}

func (b *builder) text(s string) {
	b.number(uint64(len(s)))
	b.buf = append(b.buf, s...)
}

// end finishes an entry whose last tailBytes the caller supplies separately.
func (b *builder) end(tailBytes int) []byte {
	size := len(b.buf) - b.start - entryHeaderBytes + tailBytes
	binary.LittleEndian.PutUint32(b.buf[b.start+1:], uint32(size))
	return b.buf
}

// scanner reads entries, or an entry's fields. After an error it yields zeros.
type scanner struct {
	rest []byte
	err  error
}

func (s *scanner) more() bool { return len(s.rest) > 0 }

func (s *scanner) fail() { s.rest, s.err = nil, errMalformed }

func (s *scanner) take(n uint64) []byte {
	if n > uint64(len(s.rest)) {
		s.fail()
		return nil
	}
	taken := s.rest[:n:n]
	s.rest = s.rest[n:]
	return taken
}

func (s *scanner) entry() (kind, scanner) {
	header := s.take(entryHeaderBytes)
	if header == nil {
		return 0, *s
	}
	fields := s.take(uint64(binary.LittleEndian.Uint32(header[1:])))
	return kind(header[0]), scanner{fields, s.err}
}

func (s *scanner) number() uint64 {
	if len(s.rest) > 0 && s.rest[0] < 0x80 {
		n := s.rest[0]
		s.rest = s.rest[1:]
		return uint64(n)
	}
	n, width := binary.Uvarint(s.rest)
	if width <= 0 {
		s.fail()
		return 0
	}
	s.rest = s.rest[width:]
	return n
}

func (s *scanner) difference(last uint64) uint64 {
	zigzag := s.number()
	return last + (zigzag>>1 ^ -(zigzag & 1))
}

// count reads the length of a list whose elements take a byte or more each.
func (s *scanner) count() uint64 {
	n := s.number()
	if n > uint64(len(s.rest)) {
		s.fail()
		return 0
	}
	return n
}

func (s *scanner) flag() bool    { return s.number() != 0 }
func (s *scanner) bytes() []byte { return s.take(s.number()) }
func (s *scanner) text() string  { return string(s.bytes()) }

func beginWith(buf []byte, k kind, texts ...string) *builder {
	b := begin(buf, k)
	for _, text := range texts {
		b.text(text)
	}
	return &b
}

func (b *builder) texts(texts []string) {
	b.number(uint64(len(texts)))
	for _, text := range texts {
		b.text(text)
	}
}

func (s *scanner) texts() (texts []string) {
	for range s.count() {
		texts = append(texts, s.text())
	}
	return texts
}

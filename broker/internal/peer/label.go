package peer

import (
	"encoding/binary"
	"errors"

	"github.com/warrenmq/warren/broker/internal/store"
)

// MaxTargets keeps a publish and its receipts within a block.
const MaxTargets = 1024

// Label precedes a publish, as a body frame. Its numbers are uvarints, and its bytes follow their length.
type Label struct {
	Stream store.StreamID
	// Insistent asks that a refusal leave no trace, since the message will be sent again.
	Insistent bool
	// SecondHand exempts it from deduplication.
	SecondHand bool
	// Injected is Insistent, and asks for a refusal too where a queue would drop its head.
	Injected   bool
	Vhost, BCC []byte
	// A message for the spool that has no Targets is routed when it leaves there.
	Targets []Target
}

// Target is a queue, and the message's number among those that the stream sends there.
type Target struct {
	// Queue is zero for a direct reply-to queue. Name is set for those, and for the spool.
	Queue         store.QueueID
	Name          []byte
	Number, Floor uint64
}

const (
	insistentFlag = 1 << iota
	secondHandFlag
	injectedFlag
)

// Append encodes a label.
func (l *Label) Append(buf []byte) []byte {
	var flags uint64
	if l.Insistent {
		flags |= insistentFlag
	}
	if l.SecondHand {
		flags |= secondHandFlag
	}
	if l.Injected {
		flags |= injectedFlag
	}
	buf = appendBytes(appendBytes(appendNumbers(buf, uint64(l.Stream), flags), l.Vhost), l.BCC)
	for _, t := range l.Targets {
		buf = appendBytes(appendNumbers(buf, uint64(t.Queue), t.Number, t.Number-t.Floor), t.Name)
	}
	return buf
}

func appendNumbers(buf []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		buf = binary.AppendUvarint(buf, n)
	}
	return buf
}

func appendBytes(buf, data []byte) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(data))), data...)
}

var errLabel = errors.New("malformed label")

// Decode reuses l's memory, and leaves it with parts of data.
func (l *Label) Decode(data []byte) error {
	f := fields{rest: data}
	l.Stream = store.StreamID(f.number())
	flags := f.number()
	l.Injected = flags&injectedFlag != 0
	l.Insistent, l.SecondHand, l.Vhost, l.BCC = flags&insistentFlag != 0, flags&secondHandFlag != 0, f.bytes(), f.bytes()
	for l.Targets = l.Targets[:0]; len(f.rest) > 0; {
		t := Target{Queue: store.QueueID(f.number()), Number: f.number()}
		t.Floor, t.Name = t.Number-f.number(), f.bytes()
		l.Targets = append(l.Targets, t)
	}
	if f.failed || len(l.Targets) > MaxTargets {
		return errLabel
	}
	return nil
}

type fields struct {
	rest   []byte
	failed bool
}

func (f *fields) number() uint64 {
	n, width := binary.Uvarint(f.rest)
	if width <= 0 {
		*f = fields{failed: true}
		return 0
	}
	f.rest = f.rest[width:]
	return n
}

func (f *fields) bytes() (data []byte) {
	switch n := f.number(); {
	case n > uint64(len(f.rest)):
		*f = fields{failed: true}
	case n > 0:
		data, f.rest = f.rest[:n], f.rest[n:]
	}
	return data
}

// Package dedup remembers which keys a queue has seen. It reads no clock, and does no I/O.
//
// A key is stored twice in its life. It is first written alone, beside its message, and
// is then [Recent] and whole in memory. Later it is written with its neighbours as a [Run],
// and all that memory keeps of it is four bytes in a [Finder].
package dedup

import (
	"crypto/sha256"
	"encoding/binary"
)

// Key is the start of the SHA-256 of what a publisher has named its message. It is
// long enough that two names never meet by chance.
type Key [16]byte

// KeyOf returns the key for a name.
func KeyOf(name []byte) Key {
	sum := sha256.Sum256(name)
	return Key(sum[:])
}

// Record is a key, and when it is to be forgotten, in microseconds since 1970.
type Record struct {
	Key      Key
	Deadline int64
}

const (
	// RecordBytes is what a record takes in a run.
	RecordBytes = len(Key{}) + 8
	// MaxRunKeys keeps a run small enough to be stored in one piece.
	MaxRunKeys = 4096
)

// Run is records, one after the other: the key, and the deadline in eight bytes.
type Run []byte

// Append adds a record.
func (r Run) Append(record Record) Run {
	return binary.LittleEndian.AppendUint64(append(r, record.Key[:]...), uint64(record.Deadline))
}

// Len counts the records.
func (r Run) Len() int { return len(r) / RecordBytes }

func (r Run) records(yield func(Record) bool) {
	for ; len(r) >= RecordBytes; r = r[RecordBytes:] {
		if !yield(Record{Key(r), int64(binary.LittleEndian.Uint64(r[len(Key{}):]))}) {
			return
		}
	}
}

// Has reports whether the run has a key whose deadline is yet to come.
func (r Run) Has(key Key, now int64) bool {
	for record := range r.records {
		if record.Key == key && record.Deadline > now {
			return true
		}
	}
	return false
}

// Package keyspace is the deduplication store's keys and values, in memory. On a volume each is a message's body:
//
//	deadline (uvarint) | written (uvarint) | size of the name (uvarint) | name | value
package keyspace

import "encoding/binary"

// Databases is how many a client can select from.
const Databases = 16

// overheadBytes is about what a table needs for a record, beyond its name and its value.
const overheadBytes = 160

// Name is a database's number in one byte, and then a key.
type Name string

// NameOf names a key of a database.
func NameOf(database uint8, key []byte) Name { return Name(string(rune(database)) + string(key)) }

// Database is the number of the one that the key is in.
func (n Name) Database() uint8 { return n[0] }

// Key is what clients call it.
func (n Name) Key() string { return string(n[1:]) }

// Record is a key with its value. Its times are in milliseconds since 1970.
type Record struct {
	Name  Name
	Value string
	// Deadline is zero for never.
	Deadline, Written int64
	// Number is its place on the volume. Each write gives it a new one.
	Number uint64
}

// Expired reports whether its deadline has come.
func (r *Record) Expired(now int64) bool { return r.Deadline != 0 && r.Deadline <= now }

// Bytes is what it counts for against the limit on memory.
func (r *Record) Bytes() int64 { return int64(len(r.Name) + len(r.Value) + overheadBytes) }

// Append adds all but its number.
func (r *Record) Append(buf []byte) []byte {
	for _, n := range [...]int64{r.Deadline, r.Written, int64(len(r.Name))} {
		buf = binary.AppendUvarint(buf, uint64(n))
	}
	return append(append(buf, r.Name...), r.Value...)
}

// Decode undoes Append, and keeps no part of body.
func Decode(body []byte, number uint64) (_ Record, ok bool) {
	var fields [3]uint64
	for i := range fields {
		n, width := binary.Uvarint(body)
		if width <= 0 {
			return Record{}, false
		}
		fields[i], body = n, body[width:]
	}
	size := fields[2]
	if size == 0 || size > uint64(len(body)) || body[0] >= Databases {
		return Record{}, false
	}
	return Record{Name(body[:size]), string(body[size:]), int64(fields[0]), int64(fields[1]), number}, true
}

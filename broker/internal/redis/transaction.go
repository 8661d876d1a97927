package redis

import "github.com/warrenmq/warren/broker/internal/keyspace"

const (
	maxKeyBytes   = 1 << 10
	maxValueBytes = 64 << 10
)

// records are an [engine.Values].
type records interface {
	Table() *keyspace.Table
	Put(keyspace.Record)
	Delete(keyspace.Name)
}

// transaction is the records at one moment, which is in milliseconds since 1970.
type transaction struct {
	records
	now, maxBytes int64
}

// get deletes a record that has expired, so that a successor with a slower clock cannot bring it back.
func (t transaction) get(name keyspace.Name) (_ keyspace.Record, found bool) {
	r, found := t.Table().Get(name)
	if found && r.Expired(t.now) {
		t.Delete(name)
		return keyspace.Record{}, false
	}
	return r, found
}

// write puts all of the records, or none.
func (t transaction) write(all ...keyspace.Record) error {
	var growth int64
	for _, r := range all {
		if size := len(r.Name.Key()); size > maxKeyBytes {
			return refusef("ERR a key may have %d bytes, and this one has %d", maxKeyBytes, size)
		} else if len(r.Value) > maxValueBytes {
			return refusef("ERR a value may have %d bytes, and this one has %d", maxValueBytes, len(r.Value))
		}
		if old, found := t.Table().Get(r.Name); found {
			growth += max(r.Bytes()-old.Bytes(), 0)
		} else {
			growth += r.Bytes()
		}
	}
	if growth > 0 && t.Table().Bytes()+growth > t.maxBytes {
		return refusal("OOM the deduplication store is full; delete keys, or raise max_memory under [dedup]")
	}
	for _, r := range all {
		if r.Written = t.now; r.Expired(t.now) {
			t.Delete(r.Name)
		} else {
			t.Put(r)
		}
	}
	return nil
}

package checkpoint

import (
	"fmt"
	"maps"
	"slices"
)

// batch is the sum of some Puts and Clears.
type batch struct {
	cleared bool // before the changes
	changes map[string][]byte
}

func (b *batch) empty() bool { return !b.cleared && len(b.changes) == 0 }

// add takes over a later batch.
func (b *batch) add(later batch) {
	if later.cleared || len(b.changes) == 0 {
		b.cleared, b.changes = b.cleared || later.cleared, later.changes
	} else {
		maps.Copy(b.changes, later.changes)
	}
}

func (b *batch) lookUp(key string) (value []byte, known bool) {
	value, known = b.changes[key]
	return value, known || b.cleared
}

// split returns parts that each fit a transaction.
func (b *batch) split(shelf string) (parts []Part, err error) {
	part, partBytes := Part{Shelf: shelf, Clear: b.cleared}, 0
	for key, value := range b.changes {
		if len(key) > maxKeyBytes || len(value) > maxValueBytes {
			return nil, fmt.Errorf("the checkpoint's key %.40q has %d bytes and its value %d, but the limits are %d and %d",
				key, len(key), len(value), maxKeyBytes, maxValueBytes)
		}
		part.TotalBytes += int64(len(key) + len(value) + entryOverheadBytes)
	}
	for _, key := range slices.Sorted(maps.Keys(b.changes)) {
		value := b.changes[key]
		size := len(key) + len(value) + entryOverheadBytes
		if partBytes+size > maxPartBytes {
			parts = append(parts, part)
			part, partBytes = Part{Shelf: shelf, Index: part.Index + 1}, 0
		}
		part.Entries = append(part.Entries, Entry{Key: key, Value: value, Absent: value == nil})
		partBytes += size
	}
	part.Last = true
	return append(parts, part), nil
}

package store

import (
	"bytes"
	"encoding/binary"
)

// AppendBegin adds the entry that opens a group. The entries that follow must
// be staged, and take effect together at the commit entry. Any other entry, or
// an empty block, drops them: the primary failed partway, and this is its successor writing.
func AppendBegin(buf []byte) []byte {
	b := begin(buf, kindBegin)
	return b.end(0)
}

// Stage makes the entries in buf part of the open group. The last may lack its tail.
func Stage(buf []byte) {
	for at := 0; at < len(buf); at += entryHeaderBytes + int(binary.LittleEndian.Uint32(buf[at+1:])) {
		buf[at] |= byte(staged)
	}
}

// AppendCommit adds the entry that closes a group.
func AppendCommit(buf []byte) []byte {
	b := begin(buf, kindCommit)
	return b.end(0)
}

// InGroup reports whether the last entries that were applied still wait for their commit entry.
func (s *Store) InGroup() bool { return len(s.group) > 0 }

// stagedEntry is an entry that waits for its commit. Of an enqueue, only the
// targets are kept, so a group holds no bodies in memory.
type stagedEntry struct {
	kind      kind
	fields    []byte
	placement placement
}

func (s *Store) stage(k kind, fields *scanner, block uint64, end int) {
	entry := stagedEntry{kind: k}
	if k == kindEnqueue {
		entry.placement = fields.placement(block, end)
		entry.placement.targets = bytes.Clone(entry.placement.targets)
	} else {
		entry.fields = bytes.Clone(fields.rest)
	}
	s.group = append(s.group, entry)
}

func (s *Store) commit(group []stagedEntry) error {
	for _, entry := range group {
		fields := scanner{rest: entry.fields}
		if entry.kind == kindEnqueue {
			s.enqueue(entry.placement, &fields)
		} else if !s.gathering() {
			s.apply(entry.kind, &fields)
		}
		if fields.err != nil {
			return fields.err
		}
	}
	return nil
}

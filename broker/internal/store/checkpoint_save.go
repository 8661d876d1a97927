package store

import (
	"encoding/binary"
	"slices"

	"github.com/warrenmq/warren/replicate"
)

// Unsaved reports whether Save would change the checkpoint.
func (s *Store) Unsaved() bool { return s.unsavedBytes > 0 && s.pager.shelf != nil }

// Due reports whether enough has happened since the last Save to slow a restart, or to fill memory.
func (s *Store) Due() bool {
	g := s.pager
	return s.unsavedBytes >= g.budget*replayBytesPerSlot || g.unsavedSlots >= g.budget/2
}

// Save makes a checkpoint as of block Applied, which has the given stamp. It
// does nothing in the middle of a group, or to a store that has failed.
func (s *Store) Save(stamp replicate.Stamp) {
	g := s.pager
	if g.shelf == nil || s.InGroup() || s.Err() != nil {
		return
	}
	s.saveDefinitions()
	for x := range g.changedIndexes {
		x.changed = false
		g.erase(x.prefix(), &x.savedSums)
		g.extend(x.prefix(), x.appendLanes(nil, false), &x.savedSums)
	}
	for p := range g.changedPages {
		if p.hasUnsavedSlots || !p.shelved {
			p.tighten()
			key, slots := p.key(slotsPrefix), p.encodeSlots()
			g.changes[key], p.slotsSum = slots, checksum(key, slots)
		}
		p.shelved, p.changed, p.hasUnsavedSlots = true, false, false
		g.set(p.key(summaryPrefix), p.encode(), &p.savedSum)
	}
	clear(g.changedIndexes)
	clear(g.changedPages)

	head := s.encodeHead(stamp)
	g.changes[headKey] = binary.BigEndian.AppendUint32(head, g.sum+checksum(headKey, head))
	g.shelf.Put(g.changes)
	g.changes, g.unsavedSlots, s.unsavedBytes = map[string][]byte{}, 0, 0
}

func (s *Store) saveDefinitions() {
	g, d := s.pager, &s.saved
	if d.room < 0 {
		g.erase(definitionsPrefix, &d.sums)
		d.unsaved = s.definitions()
		d.room = len(d.unsaved) + maxPieceBytes
	}
	g.extend(definitionsPrefix, d.unsaved, &d.sums)
	d.unsaved = nil
}

// savedDefinitions is the checkpoint's run of entries: all the definitions as
// they once were, and then each change, until the changes are the greater part.
type savedDefinitions struct {
	unsaved []byte
	sums    []uint32 // of each piece
	// room is how many more bytes of changes it takes. Below zero, it is written anew.
	room int
}

func (d *savedDefinitions) note(k kind, fields []byte) {
	if d.room -= entryHeaderBytes + len(fields); d.room >= 0 {
		d.unsaved = appendEntry(d.unsaved, k, fields)
	}
}

func (s *Store) encodeHead(stamp replicate.Stamp) []byte {
	var b builder
	for _, n := range [...]uint64{checkpointVersion, s.Applied, stamp.Epoch, uint64(stamp.CRC), s.Base.First, s.Base.Anchor, s.gatherThrough} {
		b.number(n)
	}
	for _, set := range [...]bool{s.Superseded, s.doubtful, s.pastUnknown} {
		b.flag(set)
	}
	for _, r := range s.Skipped {
		b.number(r.From)
		b.number(r.Through)
	}
	return b.buf
}

// set replaces a key, and the checksum that it had.
func (g *pager) set(key string, value []byte, sum *uint32) {
	g.changes[key] = value
	g.sum -= *sum
	*sum = checksum(key, value)
	g.sum += *sum
}

// extend adds to a value that is saved in pieces, whose checksums are sums.
func (g *pager) extend(prefix string, more []byte, sums *[]uint32) {
	for piece := range slices.Chunk(more, maxPieceBytes) {
		i := len(*sums)
		*sums = append(*sums, 0)
		g.set(key(prefix, uint64(i)), piece, &(*sums)[i])
	}
}

func (g *pager) erase(prefix string, sums *[]uint32) {
	for i, sum := range *sums {
		g.changes[key(prefix, uint64(i))] = nil
		g.sum -= sum
	}
	*sums = (*sums)[:0]
}

package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/warrenmq/warren/replicate"
)

// A checkpoint is the store as of one block, in these keys. Numbers in keys are
// eight bytes, big-endian.
const (
	// headKey has the fields that encodeHead gives it.
	headKey = "h"
	// With a number after it: a piece of a run of entries that makes the definitions.
	definitionsPrefix = "d"
	// With a queue and a number after it: a piece of the entries that set its lanes' counters.
	indexPrefix = "q"
	// With a queue and a page's first number after them.
	summaryPrefix, slotsPrefix = "s", "p"

	checkpointVersion = 1
	maxPieceBytes     = 64 << 10
	// replayBytesPerSlot makes a checkpoint due after 64 MiB of blocks, by the default budget.
	replayBytesPerSlot = 512
	// blockCostBytes is added to each block's size, as tiny ones take time too.
	blockCostBytes = 1024
)

// defaultSlots is the usual budget: 5 MiB of slots.
const defaultSlots = 128 << 10

// ErrCheckpoint marks a failure that a store made afresh from the volume would not have.
var ErrCheckpoint = errors.New("the checkpoint is of no use")

var (
	errChecksum = errors.New("its checksum is wrong")
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
)

// Shelf keeps a checkpoint. Put and Clear never block, and take effect whole and in order.
type Shelf interface {
	// Get returns nil for a key that is absent.
	Get(key string) ([]byte, error)
	// Prefetch says that a Get is likely to come.
	Prefetch(key string)
	Scan(prefix string, each func(key string, value []byte)) error
	// Put deletes the keys whose value is nil.
	Put(changes map[string][]byte)
	Clear()
}

func key(prefix string, numbers ...uint64) string {
	encoded := []byte(prefix)
	for _, n := range numbers {
		encoded = binary.BigEndian.AppendUint64(encoded, n)
	}
	return string(encoded)
}

func (p *page) key(prefix string) string { return key(prefix, uint64(p.queue), uint64(p.first)) }
func (x *Index) prefix() string          { return key(indexPrefix, uint64(x.queue)) }

func checksum(key string, value []byte) uint32 {
	return crc32.Update(crc32.Checksum([]byte(key), castagnoli), castagnoli, value)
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
		b := begin(d.unsaved, k)
		d.unsaved = append(b.end(len(fields)), fields...)
	}
}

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

func (s *Store) decodeHead(head []byte) (stamp replicate.Stamp, err error) {
	fields := scanner{rest: head}
	if version := fields.number(); version != checkpointVersion {
		return stamp, fmt.Errorf("it has format version %d, and this release reads version %d", version, checkpointVersion)
	}
	s.Applied, stamp = fields.number(), replicate.Stamp{Epoch: fields.number(), CRC: uint32(fields.number())}
	s.Base, s.gatherThrough = replicate.Base{First: fields.number(), Anchor: fields.number()}, fields.number()
	s.Superseded, s.doubtful, s.pastUnknown = fields.flag(), fields.flag(), fields.flag()
	for fields.more() {
		s.Skipped = append(s.Skipped, replicate.Range{From: fields.number(), Through: fields.number()})
	}
	return stamp, fields.err
}

// Load returns the store that is on a shelf, and the stamp of its last block.
// It returns no store if the shelf has none.
func Load(shelf Shelf, slots int) (*Store, replicate.Stamp, error) {
	s := newStore(shelf, slots)
	head, err := shelf.Get(headKey)
	if err == nil && len(head) < crc32.Size {
		return nil, replicate.Stamp{}, nil
	}
	var stamp replicate.Stamp
	if err == nil {
		stamp, err = s.load(head[:len(head)-crc32.Size], binary.BigEndian.Uint32(head[len(head)-crc32.Size:]))
	}
	if err != nil {
		return nil, stamp, fmt.Errorf("%w: %w", ErrCheckpoint, err)
	}
	return s, stamp, nil
}

type shelfEntry struct {
	key   string
	value []byte
	sum   uint32
}

// load believes nothing before the checksums add up, so a key that is missing or out of date is noticed too.
func (s *Store) load(head []byte, sum uint32) (stamp replicate.Stamp, err error) {
	g := s.pager
	scan := func(prefix string) (found []shelfEntry) {
		err = cmp.Or(err, g.shelf.Scan(prefix, func(key string, value []byte) {
			found = append(found, shelfEntry{key, slices.Clone(value), checksum(key, value)})
			g.sum += found[len(found)-1].sum
		}))
		return found
	}
	pieces, indexes, summaries := scan(definitionsPrefix), scan(indexPrefix), scan(summaryPrefix)
	if err == nil && g.sum+checksum(headKey, head) != sum {
		err = errChecksum
	}
	if err == nil {
		stamp, err = s.decodeHead(head)
	}
	if err != nil {
		return stamp, err
	}

	var entries []byte
	for _, piece := range slices.Concat(pieces, indexes) {
		entries = append(entries, piece.value...)
	}
	err, s.saved.room = s.applyAll(entries), maxPieceBytes
	for _, piece := range pieces {
		s.saved.sums = append(s.saved.sums, piece.sum)
	}
	for _, piece := range indexes {
		err = cmp.Or(err, s.loadIndex(piece))
	}
	for _, found := range summaries {
		err = cmp.Or(err, s.loadPage(found))
	}
	for x := range g.changedIndexes {
		x.changed = false
	}
	clear(g.changedIndexes)
	return stamp, err
}

func (s *Store) queueOf(found shelfEntry) *Queue {
	return s.Queues[QueueID(binary.BigEndian.Uint64([]byte(found.key[1:])))]
}

func (s *Store) loadIndex(found shelfEntry) error {
	q := s.queueOf(found)
	if q == nil {
		return errMalformed
	}
	q.Index.savedSums = append(q.Index.savedSums, found.sum)
	return nil
}

func (s *Store) loadPage(found shelfEntry) error {
	q, fields := s.queueOf(found), scanner{rest: found.value}
	if q == nil {
		return errMalformed
	}
	first := Seq(binary.BigEndian.Uint64([]byte(found.key[9:])))
	p := &page{queue: q.ID, first: first, summary: fields.summary(), shelved: true, savedSum: found.sum}
	l := q.Index.change(first)
	l.pages, l.len, l.bytes = append(l.pages, p), l.len+p.count, l.bytes+p.bodyBytes
	s.pager.liveBytes += p.share
	return fields.err
}

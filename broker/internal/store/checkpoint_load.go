package store

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/warrenmq/warren/replicate"
)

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

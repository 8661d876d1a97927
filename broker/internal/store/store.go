// Package store is the state that a volume's committed blocks add up to:
// definitions, and for each queue an index of where its messages lie. It is
// the same function of the same blocks on every node, and reads no clock.
//
// A block's payload is a run of entries:
//
//	kind (1) | size (4, little-endian) | fields (size)
//
// A number is a uvarint, and a string is a number and that many bytes. The
// Append functions give each kind's fields. Entries that are appended to a
// volume in one call share a block, and so take effect together or not at all.
// So do those of a group, which may span blocks: see [AppendBegin].
//
// Replay starts at the first block, at a [Trim], or at a checkpoint, which also
// holds the pages of the index that are not in use: see [Store.Save].
package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/warrenmq/warren/replicate"
)

// Store is not safe for concurrent use, not even by readers, who may page the index in.
type Store struct {
	Catalog
	Exchanges        map[ExchangeName]Exchange
	Queues           map[QueueID]*Queue
	ExchangeBindings map[ExchangeBinding]struct{}

	Founded     bool    // the format entry has been applied
	LastQueueID QueueID // the highest ever used
	Applied     uint64  // the last block applied
	// Base is that of the last trim. If Superseded is set, a store that starts from there is to be preferred.
	Base       replicate.Base
	Superseded bool

	// Losses are the latest, and LostMessages counts those of all time.
	Losses       []Loss
	LostMessages uint64
	// Skipped are the lost blocks that no entry has recorded yet.
	Skipped []replicate.Range
	// doubtful is set if this store or the active's may have missed entries, and
	// pastUnknown if this one has missed all before Base.
	doubtful, pastUnknown bool

	values     Values
	valuesLent bool

	accounts           *Accounts
	bindingsByExchange bindingIndex
	group              []stagedEntry
	gatherThrough      uint64
	pager              *pager
	saved              savedDefinitions
	encodedDefinitions []byte
	unsavedBytes       int
	err                error

	definedAt, mirroringChanges uint64
	feeding                     bool
	changes                     []byte
}

// Queue is a stored queue.
type Queue struct {
	QueueDefinition
	Bindings map[Binding]struct{}
	Index    Index
}

// New returns the state before the first block. It empties the shelf, and keeps
// about so many slots of the index in memory. With no shelf, it keeps them all.
func New(shelf Shelf, slots int) *Store {
	if shelf != nil {
		shelf.Clear()
	}
	return newStore(shelf, slots)
}

func newStore(shelf Shelf, slots int) *Store {
	return &Store{
		Catalog:            newCatalog(),
		Exchanges:          map[ExchangeName]Exchange{},
		Queues:             map[QueueID]*Queue{},
		ExchangeBindings:   map[ExchangeBinding]struct{}{},
		Base:               replicate.Base{First: 1},
		bindingsByExchange: bindingIndex{},
		values:             newValues(0),
		pager:              newPager(shelf, cmp.Or(slots, defaultSlots)),
		saved:              savedDefinitions{room: -1},
	}
}

// Err is the failure after which the state is not to be trusted.
func (s *Store) Err() error { return cmp.Or(s.pager.err, s.err) }

// Apply replays block Applied+1. It keeps no part of payload. After one error,
// every later call fails too.
func (s *Store) Apply(payload []byte) error {
	block := s.Applied + 1
	if len(payload) == 0 { // it opens an epoch
		s.group = nil
	}
	for entries := (scanner{rest: payload}); s.err == nil && entries.more(); {
		offset := len(payload) - len(entries.rest)
		k, fields := entries.entry()
		if fields.err == nil {
			s.replay(k, &fields, block, len(payload)-len(entries.rest))
		}
		if fields.err != nil {
			s.err = fmt.Errorf("replay block %d at offset %d: %w", block, offset, fields.err)
		}
	}
	return s.finish(block, len(payload))
}

func (s *Store) finish(block uint64, bytes int) error {
	if err := s.Err(); err != nil {
		return err
	}
	s.Applied, s.unsavedBytes = block, s.unsavedBytes+bytes+blockCostBytes
	s.pager.evict()
	return nil
}

// replay takes the entry that ends at offset end.
func (s *Store) replay(k kind, fields *scanner, block uint64, end int) {
	if k&staged != 0 {
		s.stage(k&^staged, fields, block, end)
		return
	}
	group := s.group
	s.group = nil
	switch k {
	case kindBegin, kindChunk: // a chunk is found through what names its block
	case kindCommit:
		fields.err = s.commit(group)
	case kindEnqueue:
		s.enqueue(fields.placement(block, end), fields)
	case kindMove:
		s.move(fields.placement(block, end), fields)
	case kindTrim:
		s.applyTrim(fields.trim(), block)
	default:
		if !s.gathering() {
			s.apply(k, fields)
		}
	}
}

// applyAll takes a run of entries that are in no block, and hold no message.
func (s *Store) applyAll(run []byte) error {
	for entries := (scanner{rest: run}); entries.more(); {
		k, fields := entries.entry()
		if fields.err == nil {
			s.apply(k, &fields)
		}
		if fields.err != nil {
			return fields.err
		}
	}
	return nil
}

// apply replays an entry that holds no message. Entries for a deleted queue do nothing.
func (s *Store) apply(k kind, fields *scanner) {
	switch k {
	case kindMark, kindRemove, kindReturns, kindLane, kindReceipt, kindStream, kindClear:
		if q := s.Queues[fields.queueID()]; q != nil {
			if k == kindRemove && q.ID == s.values.Queue {
				s.values.forget(*fields)
			}
			q.Index.apply(k, fields)
		}
	default:
		s.saved.note(k, fields.rest)
		s.noteChange(k, fields.rest)
		s.accounts.follow(k, *fields)
		s.encodedDefinitions = nil
		s.define(k, fields)
	}
}

func (x *Index) apply(k kind, fields *scanner) {
	if k == kindClear {
		x.pager.dropIndex(x)
		*x = Index{queue: x.queue, pager: x.pager}
		return
	}
	for fields.more() {
		switch k {
		case kindMark:
			below := fields.seq()
			x.change(below).mark(below)
		case kindRemove:
			span := fields.span()
			x.change(span.From).remove(span)
		case kindReturns:
			seq := fields.seq()
			x.change(seq).setReturns(seq, uint32(fields.number()))
		case kindReceipt:
			x.noteChange()
			x.Receipts.Add(fields.receipt())
		case kindStream:
			x.noteChange()
			x.Receipts.applyStream(fields)
		default:
			x.applyLane(fields)
		}
	}
}

func (s *Store) define(k kind, fields *scanner) {
	switch k {
	case kindFormat:
		if version := fields.number(); version != formatVersion {
			fields.err = fmt.Errorf("the store has format %d and this Warren reads format %d: upgrade this node", version, formatVersion)
		}
		s.Founded = true
	case kindDeleteVhost:
		s.deleteVhost(fields.text())
	case kindExchange:
		exchange := fields.exchange()
		s.Exchanges[exchange.ExchangeName] = exchange
	case kindDeleteExchange:
		s.deleteExchange(fields.exchangeName())
	case kindQueue:
		s.declare(fields.queue())
	case kindDeleteQueue:
		s.deleteQueue(fields.queueID())
	case kindBind:
		if q := s.Queues[fields.queueID()]; q != nil {
			s.bind(q.binding(fields.binding()))
		}
	case kindUnbind:
		if q := s.Queues[fields.queueID()]; q != nil {
			s.unbind(q.binding(fields.binding()))
		}
	case kindBindExchange:
		s.bind(anyBinding{ExchangeBinding: ExchangeBinding{fields.exchangeName(), fields.binding()}})
	case kindUnbindExchange:
		s.unbind(anyBinding{ExchangeBinding: ExchangeBinding{fields.exchangeName(), fields.binding()}})
	case kindLoss, kindPastLoss:
		s.applyLoss(k, fields.loss())
	case kindCounters:
		s.LastQueueID, s.LostMessages = fields.queueID(), fields.number()
	default:
		if !s.Catalog.apply(k, fields) {
			fields.err = fmt.Errorf("unknown entry kind %d, from a newer Warren: upgrade this node", k)
		}
	}
}

// declare meets an id twice only if the active has lost the first declaration.
func (s *Store) declare(definition QueueDefinition) *Queue {
	if s.Queues[definition.ID] != nil {
		s.deleteQueue(definition.ID)
	}
	q := &Queue{QueueDefinition: definition, Bindings: map[Binding]struct{}{}, Index: Index{queue: definition.ID, pager: s.pager}}
	s.Queues[q.ID], s.LastQueueID = q, max(s.LastQueueID, q.ID)
	if q.HoldsValues() && q.ID >= s.values.Queue {
		s.values = newValues(q.ID)
	}
	return q
}

func (s *Store) deleteQueue(id QueueID) {
	q := s.Queues[id]
	if q == nil {
		return
	}
	for b := range q.Bindings {
		s.unbind(q.binding(b))
	}
	s.pager.dropIndex(&q.Index)
	if delete(s.Queues, id); id == s.values.Queue {
		s.values = newValues(0)
	}
	if _, mirrored := s.Mirrored[id]; mirrored {
		delete(s.Mirrored, id)
		s.mirroringChanges++
	}
}

func (s *Store) deleteVhost(name string) {
	s.Catalog.deleteVhost(name)
	for _, id := range slices.Sorted(maps.Keys(s.Queues)) { // the order decides which pages are spare, and so which are evicted
		if s.Queues[id].Vhost == name {
			s.deleteQueue(id)
		}
	}
	maps.DeleteFunc(s.Exchanges, func(x ExchangeName, _ Exchange) bool { return x.Vhost == name })
	maps.DeleteFunc(s.ExchangeBindings, func(b ExchangeBinding, _ struct{}) bool { return b.To.Vhost == name })
	maps.DeleteFunc(s.bindingsByExchange, func(x ExchangeName, _ map[anyBinding]struct{}) bool { return x.Vhost == name })
}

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
package store

import (
	"fmt"
	"maps"
)

// Store is not safe for concurrent use. Only Apply may change it.
type Store struct {
	Catalog
	Exchanges        map[ExchangeName]Exchange
	Queues           map[QueueID]*Queue
	ExchangeBindings map[ExchangeBinding]struct{}

	Founded     bool    // the format entry has been applied
	LastQueueID QueueID // the highest ever used
	Applied     uint64  // the last block applied

	links links
	group []stagedEntry
	err   error
}

// Queue is a stored queue.
type Queue struct {
	QueueDefinition
	Bindings map[Binding]struct{}
	Index    Index
}

// New returns the state before the first block.
func New() *Store {
	return &Store{
		Catalog:          newCatalog(),
		Exchanges:        map[ExchangeName]Exchange{},
		Queues:           map[QueueID]*Queue{},
		ExchangeBindings: map[ExchangeBinding]struct{}{},
		links:            links{},
	}
}

// Apply replays block Applied+1. It keeps no part of payload. After one error
// the state is not to be trusted, and every later call fails too.
func (s *Store) Apply(payload []byte) error {
	block := s.Applied + 1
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
	if s.err == nil {
		s.Applied = block
	}
	return s.err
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
	case kindBegin:
	case kindCommit:
		fields.err = s.commit(group)
	case kindEnqueue:
		if targets, ref := fields.enqueue(block, end); fields.err == nil {
			fields.err = s.enqueue(targets, ref)
		}
	default:
		s.apply(k, fields)
	}
}

// apply replays an entry that holds no message. Entries for a deleted queue do nothing.
func (s *Store) apply(k kind, fields *scanner) {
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
		definition := fields.queue()
		s.Queues[definition.ID] = &Queue{QueueDefinition: definition, Bindings: map[Binding]struct{}{}}
		s.LastQueueID = max(s.LastQueueID, definition.ID)
	case kindDeleteQueue:
		s.deleteQueue(fields.queueID())
	case kindBind:
		if q := s.Queues[fields.queueID()]; q != nil {
			s.bind(q.link(fields.binding()))
		}
	case kindUnbind:
		if q := s.Queues[fields.queueID()]; q != nil {
			s.unbind(q.link(fields.binding()))
		}
	case kindBindExchange:
		s.bind(link{ExchangeBinding: ExchangeBinding{fields.exchangeName(), fields.binding()}})
	case kindUnbindExchange:
		s.unbind(link{ExchangeBinding: ExchangeBinding{fields.exchangeName(), fields.binding()}})
	case kindChunk: // found through the message that names its block
	case kindMark:
		if q := s.Queues[fields.queueID()]; q != nil {
			below := fields.seq()
			q.Index.laneOf(below).mark(below)
		}
	case kindRemove:
		for q := s.Queues[fields.queueID()]; q != nil && fields.more(); {
			span := fields.span()
			q.Index.laneOf(span.From).remove(span)
		}
	case kindReturns:
		for q := s.Queues[fields.queueID()]; q != nil && fields.more(); {
			seq := fields.seq()
			q.Index.laneOf(seq).setReturns(seq, uint32(fields.number()))
		}
	default:
		if !s.Catalog.apply(k, fields) {
			fields.err = fmt.Errorf("unknown entry kind %d, from a newer Warren: upgrade this node", k)
		}
	}
}

func (s *Store) deleteVhost(name string) {
	s.Catalog.deleteVhost(name)
	maps.DeleteFunc(s.Exchanges, func(x ExchangeName, _ Exchange) bool { return x.Vhost == name })
	maps.DeleteFunc(s.Queues, func(_ QueueID, q *Queue) bool { return q.Vhost == name })
	maps.DeleteFunc(s.ExchangeBindings, func(b ExchangeBinding, _ struct{}) bool { return b.To.Vhost == name })
	maps.DeleteFunc(s.links, func(x ExchangeName, _ map[link]struct{}) bool { return x.Vhost == name })
}

func (s *Store) enqueue(encodedTargets []byte, ref Ref) error {
	for targets := (scanner{rest: encodedTargets}); targets.more(); {
		target := targets.target()
		q := s.Queues[target.Queue]
		if targets.err != nil {
			return targets.err
		}
		if q == nil {
			continue
		}
		lane := q.Index.laneOf(target.Seq)
		if target.Seq < lane.end {
			return fmt.Errorf("queue %q already has a message %d", q.Name, target.Seq)
		}
		lane.add(target.Seq, slot{ref, target.Deadline})
		if target.Marked {
			lane.mark(target.Seq + 1)
		}
	}
	return nil
}

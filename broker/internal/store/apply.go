package store

import (
	"fmt"
)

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

package store

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Target is a message's place in one queue.
type Target struct {
	Queue    QueueID
	Seq      Seq
	Deadline Deadline
	// Marked also raises the queue's mark past this message.
	Marked bool
}

// AppendEnqueue adds an entry that puts a message in queues, all but for
// m.Body, which must follow at once.
func AppendEnqueue(buf []byte, targets []Target, m *Message) []byte {
	return appendPlacement(buf, kindEnqueue, targets, m)
}

// AppendMove is AppendEnqueue for a new copy of a message. It does nothing to a
// queue that the message has left, so it need not know of removals on their way.
func AppendMove(buf []byte, targets []Target, m *Message) []byte {
	return appendPlacement(buf, kindMove, targets, m)
}

func appendPlacement(buf []byte, k kind, targets []Target, m *Message) []byte {
	b := begin(buf, k)
	b.buf = append(b.buf, 0, 0, 0, 0) // the size of the targets
	start := len(b.buf)
	b.number(uint64(len(targets)))
	for _, t := range targets {
		b.number(uint64(t.Queue))
		b.seq(t.Seq)
		b.number(uint64(t.Deadline))
		b.flag(t.Marked)
	}
	binary.LittleEndian.PutUint32(b.buf[start-4:], uint32(len(b.buf)-start))
	b.message(m)
	return b.end(len(m.Body))
}

func (s *scanner) target() Target {
	return Target{s.queueID(), s.seq(), Deadline(s.number()), s.flag()}
}

// placement is an enqueue or a move, less its message.
type placement struct {
	targets []byte
	ref     Ref
	share   uint32
}

// placement reads an entry that ends at offset end of a block.
func (s *scanner) placement(block uint64, end int) placement {
	room, targets := uint64(entryHeaderBytes+len(s.rest)), scanner{}
	if size := s.take(4); size != nil {
		targets.rest = s.take(uint64(binary.LittleEndian.Uint32(size)))
	}
	length := len(s.rest)
	ref := Ref{Block: block, Offset: uint32(end - length), Length: uint32(length), BodyBytes: uint32(s.number())}
	if bodyForm(s.number()) == inChunks {
		if chunks := s.chunks(); s.err == nil {
			ref.Reach = uint32(min(block-chunks.Oldest(), math.MaxUint32))
			room += uint64(ref.BodyBytes)
		}
	}
	queues := max(targets.count(), 1)
	return placement{targets.rest, ref, uint32((room + queues - 1) / queues)}
}

// enqueue and move report an error in the entry's fields.
func (s *Store) enqueue(p placement, entry *scanner) {
	if s.gathering() {
		s.move(p, entry)
		return
	}
	for targets := (scanner{rest: p.targets}); targets.more() && entry.err == nil; {
		target := targets.target()
		if entry.err = targets.err; entry.err != nil {
			return
		}
		q := s.Queues[target.Queue]
		if q == nil {
			if q = s.recoverQueue(target.Queue); q == nil {
				continue
			}
		}
		lane := q.Index.change(target.Seq)
		switch {
		case target.Seq > lane.end && len(s.Skipped) > 0:
			s.noteGap(lane, target.Seq)
		case target.Seq < lane.end && !s.doubtful:
			entry.err = fmt.Errorf("queue %q already has a message %d", q.Name, target.Seq)
		}
		lane.put(target.Seq, slot{p.ref, target.Deadline, p.share})
		if target.Marked {
			lane.mark(target.Seq + 1)
		}
	}
}

func (s *Store) move(p placement, entry *scanner) {
	// It is better to repeat a message than to drop one. From the anchor on, each has been seen.
	if s.pastUnknown && s.Applied < s.Base.Anchor {
		s.enqueue(p, entry)
		return
	}
	for targets := (scanner{rest: p.targets}); targets.more() && entry.err == nil; {
		target := targets.target()
		entry.err = targets.err
		if q := s.Queues[target.Queue]; q != nil && entry.err == nil {
			if lane := q.Index.LaneOf(target.Seq); lane.has(target.Seq) {
				lane.put(target.Seq, slot{p.ref, target.Deadline, p.share})
			}
		}
	}
}

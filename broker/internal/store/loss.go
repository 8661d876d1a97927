package store

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/warrenmq/warren/replicate"
)

// This file keeps a store going when blocks are lost on every copy.

const (
	// maxLosses is how many are remembered.
	maxLosses = 1000
	// maxBlockMessages is more than one block can add to a lane.
	maxBlockMessages = 1 << 17
)

// Loss is what damage has taken: a run of a queue's messages or, if Queue is
// empty, blocks that had not been replayed, whatever was in them.
type Loss struct {
	Found        Deadline // when
	Vhost, Queue string
	Messages     Span
	Blocks       replicate.Range
}

// AppendLoss adds an entry that records a loss. It removes no message.
func AppendLoss(buf []byte, loss Loss) []byte { return appendLoss(buf, kindLoss, loss) }

func appendLoss(buf []byte, k kind, loss Loss) []byte {
	b := begin(buf, k)
	b.number(uint64(loss.Found))
	b.text(loss.Vhost)
	b.text(loss.Queue)
	b.spans([]Span{loss.Messages})
	b.number(loss.Blocks.From)
	b.number(loss.Blocks.Through)
	return b.end(0)
}

func (s *scanner) loss() Loss {
	return Loss{Deadline(s.number()), s.text(), s.text(), s.span(), replicate.Range{From: s.number(), Through: s.number()}}
}

func (s *Store) applyLoss(k kind, loss Loss) {
	s.Losses = append(s.Losses[max(0, len(s.Losses)+1-maxLosses):], loss)
	s.LostMessages += uint64(loss.Messages.To - loss.Messages.From)
	if k == kindLoss && loss.Queue == "" {
		// Another node may have replayed those blocks before they were lost, or this one.
		s.doubtful = true
		s.Skipped = slices.DeleteFunc(s.Skipped, func(r replicate.Range) bool { return r == loss.Blocks })
	}
}

// Skip passes over block Applied+1, of which there is no good copy.
func (s *Store) Skip() error {
	block := s.Applied + 1
	if !s.gathering() {
		s.skip(replicate.Range{From: block, Through: block})
	}
	if s.err == nil {
		// Its commit entry is far more likely to be lost than never to have been written.
		s.err, s.group = s.commit(s.group), nil
	}
	return s.finish(block, 0)
}

func (s *Store) skip(blocks replicate.Range) {
	s.doubtful = true
	if n := len(s.Skipped); n > 0 && s.Skipped[n-1].Through+1 == blocks.From {
		s.Skipped[n-1].Through = blocks.Through
	} else {
		s.Skipped = append(s.Skipped, blocks)
	}
}

// Salvage starts a new store from a base whose snapshot is lost. It will hold
// each message that is found from there on and is not seen to be removed.
func (s *Store) Salvage(base replicate.Base) {
	s.Base, s.Applied, s.pastUnknown = base, base.First-1, true
	s.skip(replicate.Range{From: 1, Through: base.First - 1})
}

// recoverQueue makes a home for messages whose queue's declaration was lost.
func (s *Store) recoverQueue(id QueueID) *Queue {
	if !s.doubtful {
		return nil
	}
	return s.declareRecovered(id)
}

func (s *Store) declareRecovered(id QueueID) *Queue {
	s.invalidateDefinitions()
	return s.declare(RecoveredQueue(id))
}

// RecoveredQueue stands in for a queue whose declaration is lost.
func RecoveredQueue(id QueueID) QueueDefinition {
	return QueueDefinition{ID: id, Vhost: "/", Name: fmt.Sprintf("warren.recovered.%d", id)}
}

// noteGap accounts for the messages before seq that were enqueued in lost blocks, so that they can be named.
func (s *Store) noteGap(l *Lane, seq Seq) {
	var blocks uint64
	for _, r := range s.Skipped {
		blocks += r.Through - r.From + 1
	}
	if !s.pastUnknown && uint64(seq-l.end) <= blocks*maxBlockMessages {
		l.addUnplaced(Span{l.end, seq})
	}
}

// Mend makes the definitions agree with each other again, if entries have been lost. It deletes no message.
func (s *Store) Mend() (changed bool) {
	if !s.doubtful && len(s.Losses) == 0 {
		return false
	}
	before := s.definitions()
	s.invalidateDefinitions()
	for id := range s.Mirrored {
		if s.Queues[id] == nil {
			s.declareRecovered(id)
		}
	}
	for x := range s.Exchanges {
		s.ensureVhost(x.Vhost)
	}
	for p := range s.Policies {
		s.ensureVhost(p.Vhost)
	}
	for x := range s.bindingsByExchange {
		if _, exists := s.Exchanges[x]; !exists && !isSystemExchange(x.Name) {
			s.deleteExchange(x)
		} else {
			s.ensureVhost(x.Vhost)
		}
	}
	s.mendQueues()
	return !bytes.Equal(before, s.definitions())
}

// mendQueues gives each queue a virtual host, and a name of its own. Of two with one name, the later keeps it.
func (s *Store) mendQueues() {
	taken := map[[2]string]bool{}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(s.Queues))) {
		q := s.Queues[id]
		if q.HoldsValues() {
			continue
		}
		s.ensureVhost(q.Vhost)
		if q.InTransit() {
			continue
		}
		if taken[[2]string{q.Vhost, q.Name}] { // its deletion was lost
			q.Name = RecoveredQueue(id).Name
		}
		taken[[2]string{q.Vhost, q.Name}] = true
	}
}

func (s *Store) ensureVhost(name string) {
	if _, exists := s.Vhosts[name]; !exists {
		s.Vhosts[name] = Vhost{Name: name}
	}
}

// Salvaged reports whether the store has started without its snapshot. It then takes a move for an enqueue.
func (s *Store) Salvaged() bool { return s.pastUnknown }

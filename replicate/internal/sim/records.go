package sim

import (
	"reflect"
	"slices"

	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// RecordStore stands in for etcd. A swap lands even after its sender has died.
type RecordStore struct {
	Record protocol.Record
	// Delays holds swaps back while it is set.
	Delays bool
	// LosesAnswers lets swaps land without their senders hearing of it.
	LosesAnswers bool

	// past is what a slow reader may still be told.
	past    []protocol.Record
	swaps   []*request
	answers []*request
}

type request struct {
	protocol.Swap
	from    *Node
	machine *protocol.Machine
	answer  protocol.Record
}

func (s *RecordStore) put(record protocol.Record) {
	s.past, s.Record = append(s.past, s.Record), record
}

func (s *RecordStore) request(from *Node, swap protocol.Swap) {
	isRepeat := func(r *request) bool {
		return r.machine == from.machine && reflect.DeepEqual(r.Swap, swap)
	}
	if !slices.ContainsFunc(s.swaps, isRepeat) {
		s.swaps = append(s.swaps, &request{Swap: swap, from: from, machine: from.machine})
	}
}

func (s *RecordStore) offerSteps(offer func(func())) {
	if s.Delays {
		return
	}
	for i := range s.swaps {
		offer(func() { s.land(i) })
	}
	for i := range s.answers {
		offer(func() { s.answer(i) })
	}
}

func (s *RecordStore) land(i int) {
	r := s.swaps[i]
	s.swaps = slices.Delete(s.swaps, i, i+1)
	if r.Old.Serial == s.Record.Serial {
		r.from.note("its swap to %s lands", r.Next.InSync)
		s.put(r.Next)
	}
	if r.answer = s.Record; !s.LosesAnswers {
		s.answers = append(s.answers, r)
	}
}

func (s *RecordStore) answer(i int) {
	r := s.answers[i]
	s.answers = slices.Delete(s.answers, i, i+1)
	if r.from.machine == r.machine {
		r.from.Learn(r.answer)
	}
}

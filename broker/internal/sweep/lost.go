package sweep

import (
	"cmp"
	"errors"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// isLost includes a message below the base, which is where a store leaves one whose move it had to skip.
func isLost(err error) bool {
	return errors.Is(err, replicate.ErrLost) || errors.Is(err, replicate.ErrTrimmed)
}

// Inspect names the messages that lay in the given blocks, which have no good
// copy, and those whose place was never learnt for the same reason.
func (s *Sweeper) Inspect(lost []replicate.Range) error {
	first := s.Volume.Base().First
	last := first - 1
	for _, r := range lost {
		last = max(last, r.Through)
	}
	suspect := func(ref store.Ref) bool {
		return ref.Oldest() < first || slices.ContainsFunc(lost, func(r replicate.Range) bool { return r.From <= ref.Block && ref.Oldest() <= r.Through })
	}
	var places []store.Placed
	pages, _ := s.pagesByAge()
	for _, p := range pages {
		if p.Oldest > last {
			break
		}
		s.Host.Lock()
		places = s.Store.AppendPlaced(places, p, suspect)
		s.Host.Unlock()
		if len(places) >= maxBatch {
			if _, err := s.Check(places); err != nil {
				return err
			}
			places = places[:0]
		}
	}
	_, err := s.Check(places)
	return err
}

// Check reads messages through, and names those that are lost. It returns those
// that are damaged, but that a node which is away may yet have.
func (s *Sweeper) Check(places []store.Placed) (awaited []store.Placed, err error) {
	s.reader = store.Reader{}
	defer func() { s.reader = store.Reader{} }()
	var lost []store.Placed
	for places := range byMessage(places) {
		switch err := s.readThrough(places[0].Ref); {
		case isLost(err):
			lost = append(lost, places...)
		case errors.Is(err, replicate.ErrDamaged):
			awaited = append(awaited, places...)
		case err != nil:
			return nil, err
		}
	}
	return awaited, s.replaceLost(lost)
}

func (s *Sweeper) readThrough(ref store.Ref) error {
	m, err := s.reader.Message(s.Volume, ref)
	for i := 0; err == nil && i < len(m.Chunks.Blocks); i++ {
		_, err = s.reader.Piece(s.Volume, m.Chunks, i)
	}
	return err
}

// replaceLost records lost messages, and moves each to a stand-in that holds up no
// trim, which its queue drops when it comes to it. It returns once all that the
// sweeper has appended is applied.
func (s *Sweeper) replaceLost(lost []store.Placed) error {
	slices.SortFunc(lost, func(a, b store.Placed) int { return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Seq, b.Seq)) })
	for len(lost) > 0 {
		n := 1
		for n < len(lost) && lost[n].Queue == lost[0].Queue && lost[n].Seq == lost[0].Seq+store.Seq(n) {
			n++
		}
		s.recordLoss(lost[:n])
		for i := range lost[:n] {
			if err := s.appendMove(lost[i:i+1], &store.Message{Lost: true, BodyBytes: uint64(lost[i].Ref.BodyBytes)}); err != nil {
				return err
			}
		}
		lost = lost[n:]
	}
	s.Host.Lock()
	defer s.Host.Unlock()
	return s.Host.Await(s.appended)
}

// recordLoss comes before the stand-ins, so that a failover may repeat it but never leave it out.
func (s *Sweeper) recordLoss(run []store.Placed) {
	s.Host.Lock()
	defer s.Host.Unlock()
	if q := s.Store.Queues[run[0].Queue]; q != nil && !run[0].Seq.IsKey() {
		s.Host.Record(store.Loss{Vhost: q.Vhost, Queue: q.Name, Messages: store.Span{From: run[0].Seq, To: run[len(run)-1].Seq + 1}})
	}
}

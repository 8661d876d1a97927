package sweep

import (
	"cmp"
	"iter"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
)

const (
	// maxBatch bounds the places that a sweep holds in memory, give or take one block's.
	maxBatch = 32 << 10
	// A sweep has two strides uncommitted at most, so that a confirm never waits behind more.
	maxStrideBytes    = 1 << 20
	defaultPieceBytes = 127 << 10
)

func byAge(a, b store.Page) int {
	return cmp.Or(cmp.Compare(a.Oldest, b.Oldest), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.First, b.First))
}

// byPlace brings together the queues that share a message.
func byPlace(a, b store.Placed) int {
	return cmp.Or(
		cmp.Compare(a.Ref.Oldest(), b.Ref.Oldest()), cmp.Compare(a.Ref.Block, b.Ref.Block), cmp.Compare(a.Ref.Offset, b.Ref.Offset),
		cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Seq, b.Seq))
}

// copyForward moves what lies before a block, or the oldest of it, and returns once that has been applied.
func (s *Sweeper) copyForward(pages []store.Page, before uint64) (copied bool, err error) {
	s.wrote = false
	if err := s.copyUploads(before); err != nil {
		return false, err
	}
	var lost []store.Placed
	for places := range byMessage(s.oldestPlaces(pages, before)) {
		if err = s.copyMessage(places); isLost(err) {
			lost, err = append(lost, places...), nil
		} else if err != nil {
			break
		}
	}
	err = cmp.Or(s.replaceLost(lost), err)
	return s.wrote, err
}

func (s *Sweeper) oldestPlaces(pages []store.Page, before uint64) (places []store.Placed) {
	for _, p := range pages {
		if p.Oldest >= before {
			break
		}
		s.Host.Lock()
		places = s.Store.AppendPlaced(places, p, func(ref store.Ref) bool { return ref.Oldest() < before })
		s.Host.Unlock()
		if len(places) > 2*maxBatch {
			slices.SortFunc(places, byPlace)
			// One block is not split, or a message would be copied once for each part of its queues.
			if before = places[maxBatch].Ref.Oldest() + 1; before == 1 {
				return places[:maxBatch] // these lie nowhere
			}
			places = slices.DeleteFunc(places, func(p store.Placed) bool { return p.Ref.Oldest() >= before })
		}
	}
	return places
}

// byMessage yields the places of one message at a time.
func byMessage(places []store.Placed) iter.Seq[[]store.Placed] {
	slices.SortFunc(places, byPlace)
	return func(yield func([]store.Placed) bool) {
		for len(places) > 0 {
			n := 1
			for n < len(places) && places[n].Ref == places[0].Ref {
				n++
			}
			if !yield(places[:n]) {
				return
			}
			places = places[n:]
		}
	}
}

func (s *Sweeper) copyMessage(places []store.Placed) error {
	m, err := s.reader.Message(s.Volume, places[0].Ref)
	if err != nil {
		return err
	}
	if old := m.Chunks; len(old.Blocks) > 0 {
		m.Chunks = s.newChunks()
		for piece, err := range s.reader.Pieces(s.Volume, old, m.BodyBytes) {
			if err == nil {
				err = s.appendPiece(&m.Chunks, piece)
			}
			if err != nil {
				return err
			}
		}
	}
	return s.appendMove(places, &m)
}

// copyUploads keeps a publisher who stalls in mid-message, or a long transaction, from holding the head.
func (s *Sweeper) copyUploads(before uint64) error {
	s.Host.Lock()
	defer s.Host.Unlock()
	for _, upload := range slices.Collect(s.Host.Uploads()) {
		for i, block := range upload.Blocks {
			if block >= before {
				continue
			}
			stored := *upload
			s.Host.Unlock()
			piece, err := s.reader.Piece(s.Volume, stored, i)
			if err == nil {
				err = s.append(store.AppendChunk(s.entry[:0], stored.Upload, i, len(piece)), piece)
			}
			s.Host.Lock()
			if err != nil {
				return err
			}
			upload.Blocks = slices.Clone(upload.Blocks)
			upload.Blocks[i] = s.appended
		}
	}
	return nil
}

func (s *Sweeper) appendMove(places []store.Placed, m *store.Message) error {
	s.targets = s.targets[:0]
	for i := range places {
		s.targets = append(s.targets, places[i].Target)
	}
	return s.append(store.AppendMove(s.entry[:0], s.targets, m), m.Body)
}

func (s *Sweeper) appendPiece(chunks *store.Chunks, piece []byte) error {
	err := s.append(store.AppendChunk(s.entry[:0], chunks.Upload, len(chunks.Blocks), len(piece)), piece)
	chunks.Blocks = append(chunks.Blocks, s.appended)
	return err
}

// append takes an entry that was built on s.entry[:0].
func (s *Sweeper) append(entry, tail []byte) error {
	s.Host.Lock()
	defer s.Host.Unlock()
	s.entry, s.appended, s.wrote = entry, s.Host.Append(entry, tail), true
	if s.strideBytes += int64(len(entry) + len(tail)); s.strideBytes < min(maxStrideBytes, s.StepBytes/2) {
		return nil
	}
	if pace := s.measureWithUploads(false).pace(); pace > 0 {
		s.Host.Allow(s.strideBytes / pace)
	} else {
		s.Host.Allow(-1)
	}
	last := s.lastStride
	s.lastStride, s.strideBytes = s.appended, 0
	return s.Host.Await(last)
}

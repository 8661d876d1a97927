package protocol

import (
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

// inquiry is one attempt to mend a run of bad blocks of one epoch. It narrows to
// the first of them that share a fate.
type inquiry struct {
	r  *repair
	id uint64
	block.Range
	stage stage

	askedAt time.Duration
	asked   map[Member]bool
	// denied has the nodes that have no good copy.
	denied map[string]bool
	// trimmed is set once a peer has shown that the blocks are not needed.
	trimmed bool
}

// stage is what an inquiry waits for. It starts and ends with a read of the disk,
// since a fault may pass, and the journal may refuse a mend. Before it asks the
// peers, it looks in this node's own cache.
type stage uint8

const (
	checking stage = iota
	searchingCache
	asking
	mending
	rechecking
)

func (r *repair) inquire(bad block.Range) {
	r.inquiries++
	r.inquiry = &inquiry{r: r, id: r.inquiries, Range: bad, asked: map[Member]bool{}, denied: map[string]bool{}}
	r.inquiry.check()
}

func (q *inquiry) check() {
	r := q.r
	r.m.load(Load{Range: q.Range, FromDisk: true}, func(extent Extent) {
		switch {
		case r.inquiry != q:
		case extent.Count() == 0:
			r.inquiry = nil
		case extent.Bad == 0:
			q.narrow(extent.Count())
			if q.stage == rechecking {
				r.repaired += extent.Count()
				r.m.note("blocks %d to %d are mended", q.From, q.Through)
			}
			r.dismiss(q.Range)
			r.retryBeside(q.Range)
		case q.stage == rechecking:
			q.narrow(extent.Bad)
			r.tried(q.Range)
		default:
			q.narrow(extent.Bad)
			q.searchCache()
		}
	})
}

func (q *inquiry) searchCache() {
	r := q.r
	q.stage = searchingCache
	r.m.load(Load{Range: q.Range, FromCache: true}, func(extent Extent) {
		switch {
		case r.inquiry != q:
		case len(extent.Blocks) > 0:
			q.narrow(extent.Count())
			q.mend(extent.Blocks)
		default:
			q.stage, q.askedAt = asking, r.m.now
		}
	})
}

func (q *inquiry) narrow(count uint64) {
	q.Through = q.From + min(q.Through-q.From, count-1)
}

func (q *inquiry) advance() {
	r, m := q.r, q.r.m
	if q.stage == mending && m.log.landed >= r.mendedBy {
		q.stage = rechecking
		q.check()
	}
	if q.stage != asking {
		return
	}
	for _, peer := range m.links {
		if !q.asked[peer] && !r.unanswered[peer] {
			q.asked[peer], r.unanswered[peer] = true, true
			m.send(peer, Message{Kind: Ask, Round: q.id, Epoch: m.log.EpochOf(q.From), Position: q.From - 1, Bad: q.Through - q.From + 1})
		}
	}
	if len(r.unanswered) > 0 && m.now-q.askedAt < m.options.Stall {
		return
	}
	if len(q.denied) >= m.options.Copies-1 && !q.trimmed {
		for _, news := range (Ranges{q.Range}).Without(r.lost...) {
			m.note("blocks %d to %d are lost: no node has a good copy", news.From, news.Through)
		}
		r.lost = r.lost.With(q.Range)
	}
	r.unavailable = r.unavailable.With(q.Range)
	r.tried(q.Range)
}

func (r *repair) answered(from Member, answer Message) error {
	delete(r.unanswered, from)
	q, m := r.inquiry, r.m
	switch {
	case q == nil || q.id != answer.Round || q.stage != asking:
	case len(answer.Blocks) > 0:
		return q.offered(from, answer.Blocks)
	case answer.Bad > 0:
		q.narrow(answer.Bad)
		q.denied[from.Node] = true
	case answer.Log.Base.First > q.From:
		// Without that base's anchor, this copy has to hear from a primary first.
		if q.trimmed = true; answer.Log.anchor().in(m.log.Outline) {
			m.takeBase(answer.Log.Base)
		}
	}
	return nil
}

func (q *inquiry) offered(from Member, blocks []block.Block) error {
	m := q.r.m
	q.narrow(uint64(len(blocks)))
	for i, b := range blocks[:q.Through-q.From+1] {
		if number := q.From + uint64(i); b.Number() != number || b.Epoch() != m.log.EpochOf(number) {
			return fmt.Errorf("%s offers block %d of epoch %d for block %d of epoch %d", from.Node, b.Number(), b.Epoch(), number, m.log.EpochOf(number))
		}
	}
	q.mend(blocks)
	return nil
}

// mend takes good copies of all the inquiry's blocks, and ignores any more.
func (q *inquiry) mend(blocks []block.Block) {
	r, m := q.r, q.r.m
	blocks = blocks[:q.Through-q.From+1]
	// The journal finds a block's place by a good neighbour.
	inOrder := slices.All(blocks)
	if r.damaged.Has(q.From-1) && !r.damaged.Has(q.Through+1) {
		inOrder = slices.Backward(blocks)
	}
	for _, b := range inOrder {
		m.write(journal.Write{Mend: b})
	}
	if slices.ContainsFunc(r.urgent, q.Has) {
		m.out.Rescued = append(m.out.Rescued, blocks...)
	}
	r.lost, r.unavailable = r.lost.Without(q.Range), r.unavailable.Without(q.Range)
	q.stage, r.mendedBy = mending, m.log.landed+uint64(len(m.log.unstored))
}

// answer helps a peer with its bad blocks. An epoch has one writer, so a block of
// the same number and epoch is the same block, committed or not.
func (r *repair) answer(to Member, ask Message) error {
	m, log, first := r.m, &r.m.log, ask.Position+1
	if first == 0 || ask.Bad == 0 || ask.Epoch == 0 || ask.Bad > lastBlock-ask.Position {
		return fmt.Errorf("%s asks for %d blocks of epoch %d after block %d", to.Node, ask.Bad, ask.Epoch, ask.Position)
	}
	answer := Message{Kind: Answer, Round: ask.Round}
	switch {
	case log.EpochOf(first) != ask.Epoch:
		answer.Bad = ask.Bad
	case first < log.Base.First:
		answer.Log = log.clone()
	case first <= log.synced:
		r.questions[to] = &ask
		wanted := block.Range{From: first, Through: min(ask.Position+ask.Bad, log.synced, log.endOfEpochAt(first))}
		landed := log.landed
		m.load(Load{Range: wanted}, func(extent Extent) {
			if extent.Bad == 0 {
				answer.Blocks = extent.Blocks
			} else if landed >= r.mendedBy { // or the read may have missed a mend
				answer.Bad = extent.Bad
			}
			if r.questions[to] == &ask {
				delete(r.questions, to)
				m.send(to, answer)
			}
		})
		return nil
	}
	m.send(to, answer)
	return nil
}

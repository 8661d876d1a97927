package protocol

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// lostRetry is the pause between tries for blocks that are lost, or that the
// journal has refused to mend.
const lostRetry = time.Minute

// repair keeps track of a copy's bad blocks, and has them mended by rule 8, one
// inquiry at a time. It works alike whoever is primary, and when nobody is.
//
// A member with bad blocks stays fit. Dropping it would mend nothing, and would
// leave fewer copies of all that is written next.
type repair struct {
	m *Machine
	// damaged is all that is known to be bad. The rest are parts of it: unavailable is
	// what the peers did not have when they were last asked, and lost what none can have.
	damaged, unavailable, lost, untried Ranges
	// urgent blocks are untried, and a reader waits for them.
	urgent  []uint64
	triedAt time.Duration
	// repaired counts blocks, and findings the times that untried has shrunk.
	repaired, findings uint64

	inquiry   *inquiry
	inquiries uint64
	// mendedBy is the count of writes that includes the last mend.
	mendedBy uint64
	// unanswered has the peers that have yet to answer an Ask. They get no other.
	unanswered map[Member]bool
	// questions has each peer's Ask that the disk is being read for.
	questions map[Member]*Message
}

// Suspect says that stored blocks were found bad. They are tried again even if
// they are known to be.
func (m *Machine) Suspect(bad block.Range) {
	m.repair.suspect(bad)
	m.advance()
}

// Need is Suspect for a block that a reader waits for. It does not ask the peers
// again for one that they have just failed to supply.
func (m *Machine) Need(number uint64) {
	r := &m.repair
	if !r.unavailable.Has(number) {
		r.suspect(block.Range{From: number, Through: number})
	}
	if r.untried.Has(number) && !slices.Contains(r.urgent, number) {
		r.urgent = append(r.urgent, number)
	}
	m.advance()
}

// Damage returns the blocks that are known to be bad, those of them that no node
// has, and those that mending has yet to be tried on.
func (m *Machine) Damage() (damaged, lost, untried Ranges) {
	return m.repair.damaged, m.repair.lost, m.repair.untried
}

func (r *repair) suspect(bad block.Range) {
	bad.From, bad.Through = max(bad.From, r.m.log.Base.First), min(bad.Through, r.m.log.End)
	if bad.From <= bad.Through {
		r.found(bad)
		r.untried = r.untried.With(bad)
	}
}

func (r *repair) found(bad block.Range) {
	for _, news := range (Ranges{bad}).Without(r.damaged...) {
		r.m.note("blocks %d to %d are damaged", news.From, news.Through)
		r.damaged, r.untried = r.damaged.With(news), r.untried.With(news)
	}
}

// dismiss forgets blocks that are good again, or gone.
func (r *repair) dismiss(blocks block.Range) {
	r.damaged, r.unavailable, r.lost = r.damaged.Without(blocks), r.unavailable.Without(blocks), r.lost.Without(blocks)
	r.tried(blocks)
}

func (r *repair) tried(blocks block.Range) {
	if len(r.untried.Within(blocks)) > 0 {
		r.untried, r.triedAt = r.untried.Without(blocks), r.m.now
		r.urgent = slices.DeleteFunc(r.urgent, blocks.Has)
		r.findings++
	}
	switch q := r.inquiry; {
	case q == nil:
	case blocks.Has(q.From):
		r.inquiry = nil
	case q.Has(blocks.From):
		q.Through = blocks.From - 1
	}
}

// retryBeside goes back to the bad blocks next to good ones, which the journal
// may have had no place for until now.
func (r *repair) retryBeside(good block.Range) {
	for _, bad := range r.damaged.Without(r.unavailable...) {
		if bad.Through+1 == good.From || bad.From == good.Through+1 {
			r.untried = r.untried.With(bad)
		}
	}
}

// linked tries everything again, since the peer may bring a good copy.
func (r *repair) linked() { r.untried = r.damaged }

func (r *repair) forget(peer Member) {
	delete(r.unanswered, peer)
	delete(r.questions, peer)
	if r.inquiry != nil {
		delete(r.inquiry.asked, peer)
	}
}

func (r *repair) tick() {
	if len(r.damaged) == 0 || len(r.untried) > 0 {
		return
	}
	if rest := r.m.now - r.triedAt; rest >= lostRetry {
		r.untried = r.damaged
	} else if rest >= r.m.options.Stall {
		r.untried = r.unavailable.Without(r.lost...)
	}
}

func (r *repair) advance() {
	if q := r.inquiry; q != nil {
		if q.advance(); r.inquiry == q && q.stage == asking && len(r.urgent) > 0 && !slices.Contains(r.urgent, q.From) {
			r.inquiry = nil // it may be waiting for a silent peer
		}
	}
	if r.inquiry != nil || len(r.untried) == 0 {
		return
	}
	from := r.untried[0].From
	if len(r.urgent) > 0 {
		from = r.urgent[0]
	}
	if from <= r.m.log.synced {
		r.inquire(r.damaged.Within(block.Range{From: from, Through: min(r.m.log.synced, r.m.log.endOfEpochAt(from))})[0])
	}
}

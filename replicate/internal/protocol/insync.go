package protocol

import (
	"cmp"
	"slices"
	"time"
)

const (
	// A copy that keeps leaving waits longer each time before it rejoins: not at
	// all, then one Silence, doubling this many times.
	maxHoldOffDoublings = 4
	// departureMemory is how long a copy must stay for its departures to be forgotten.
	departureMemory = time.Minute
)

// trouble is why commits should not wait for a copy. It completes "because ...".
type trouble string

const (
	fit       trouble = ""
	unlinked  trouble = "its link is down"
	silent    trouble = "it is silent"
	diverged  trouble = "its log contradicts the primary's"
	stalled   trouble = "its disk makes no progress"
	slow      trouble = "it keeps the others waiting"
	regressed trouble = "it came back with less than it had acknowledged"
)

type departure struct {
	at    time.Duration
	count int
}

func (p *primary) troubleWith(member Member) trouble {
	if member == p.m.self {
		return fit
	}
	switch c := p.peer(member); {
	case c == nil:
		return unlinked
	case p.silent(c):
		return silent
	case c.diverged:
		return diverged
	case p.stalled(c):
		return stalled
	case c.matched && !c.joining && c.acked < p.m.log.committed:
		return regressed
	// Slowness is measured against another replica. Against the primary alone,
	// a saturated network would look the same, and would cost a copy.
	case p.m.now-c.pace.promptAt >= p.m.options.Stall && (c.joining || len(p.record.InSync) > 2):
		return slow
	}
	return fit
}

// short reports whether too few members answer for anything to commit (rule 6).
func (p *primary) short() bool {
	answering := 0
	for _, member := range p.record.InSync {
		if why := p.troubleWith(member); why == fit || why == slow {
			answering++
		}
	}
	return answering < p.record.MinCopies
}

// heldByOthers is what would be committed if nothing waited for c.
func (p *primary) heldByOthers(c *peer) uint64 {
	held := p.m.log.synced
	for member := range p.awaited {
		if other := p.peer(member); other == nil {
			held = 0
		} else if other != c {
			held = min(held, other.acked)
		}
	}
	return max(held, p.m.log.committed)
}

// reviewSet applies rules 4 and 6, one swap at a time.
func (p *primary) reviewSet() {
	for _, c := range p.peers {
		if c.joining && p.troubleWith(c.member) != fit { // this takes no swap, so it waits for none
			c.joining, c.pace.prompt = false, false
			p.depart(c.member)
		}
	}
	if p.swap != nil {
		return
	}
	unfit := 0
	for _, member := range p.record.InSync {
		if p.troubleWith(member) != fit {
			unfit++
		}
	}
	wish := cmp.Or(p.m.minCopies, p.record.MinCopies)
	floor := min(wish, p.record.MinCopies)
	short := len(p.record.InSync)-unfit < floor

	var entering Set
	for _, c := range p.peers {
		if !p.record.InSync.Has(c.member) && p.reviewOutsider(c, short) {
			entering = append(entering, c.member)
		}
	}
	leaving := min(unfit, len(p.record.InSync)+len(entering)-floor)
	minCopies := max(floor, min(wish, len(p.record.InSync)-unfit+len(entering)))
	if leaving <= 0 && len(entering) == 0 && minCopies == p.record.MinCopies {
		return
	}
	p.startSwap(leaving, entering, minCopies)
}

// startSwap drops so many unfit members, the most junior first, and adds those entering.
func (p *primary) startSwap(leaving int, entering Set, minCopies int) {
	next := p.record
	next.Serial, next.InSync, next.MinCopies = next.Serial+1, nil, minCopies
	for _, member := range slices.Backward(p.record.InSync) {
		if why := p.troubleWith(member); why != fit && leaving > 0 {
			leaving--
			p.m.note("dropping %s from the in-sync set because %s", member.Node, why)
			continue
		}
		next.InSync = append(next.InSync, member)
	}
	slices.Reverse(next.InSync)
	next.InSync = append(next.InSync, entering...)
	p.swap = &Swap{Old: p.record, Next: next}
	p.m.out.Swap = p.swap
}

// reviewOutsider moves a copy along towards the set, and reports whether it may
// enter. Commits wait for it first, so that it holds all of them when it does.
func (p *primary) reviewOutsider(c *peer, needed bool) bool {
	if !c.joining {
		isClose := c.matched && c.resync.near && c.pace.prompt && p.m.now-c.pace.promptAt < p.m.options.Silence
		c.joining = isClose && !p.silent(c) && !p.stalled(c) && (needed || !p.heldOff(c.member))
	}
	return c.joining && c.acked >= max(p.m.log.committed, p.first)
}

func (p *primary) adoptSet(record Record) {
	for _, member := range p.record.InSync {
		if !record.InSync.Has(member) {
			p.depart(member)
		}
	}
	for _, c := range p.peers {
		c.joining = c.joining && !record.InSync.Has(c.member)
	}
	if record.MinCopies != p.record.MinCopies {
		p.m.note("min_copies is now %d", record.MinCopies)
	}
	p.record, p.swap = record, nil
	p.m.note("the in-sync set is now %s", record.InSync)
}

func (p *primary) depart(member Member) {
	last := p.departures[member]
	if p.m.now-last.at >= departureMemory {
		last.count = 0
	}
	p.departures[member] = departure{at: p.m.now, count: last.count + 1}
}

func (p *primary) heldOff(member Member) bool {
	last := p.departures[member]
	return last.count > 1 && p.m.now-last.at < p.m.options.Silence<<min(last.count-2, maxHoldOffDoublings)
}

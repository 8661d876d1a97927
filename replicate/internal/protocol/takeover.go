package protocol

import (
	"fmt"
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// takeover is a new primary's search for the log that it inherits, by rule 2.
type takeover struct {
	began time.Duration
	// mustHold is the highest commit point that any peer has reported.
	mustHold commitPoint
	// waiting says what the search is held up by.
	waiting string
}

type commitPoint struct {
	number, epoch uint64
	knownTo       string
}

func (c commitPoint) in(log block.History) bool { return log.EpochOf(c.number) == c.epoch }

// settleLog opens the epoch as soon as no better log can be had.
func (p *primary) settleLog() {
	t, log := p.takeover, &p.m.log
	if t.waiting = p.awaitedPromise(); t.waiting != "" {
		return
	}
	// The primary's own promise counts like any other. If a power cut could undo
	// it, the old primary could commit again behind a set that this one had changed.
	if !log.allStored() {
		t.waiting = "waiting for its own disk"
		return
	}
	if best := p.bestLog(); best != nil {
		t.waiting = "fetching the newest blocks from " + best.member.Node
		if !best.fetching {
			best.fetching, best.askedAt = true, p.m.now
			p.m.send(best.member, Message{Kind: Fetch, Epoch: p.record.Epoch, Position: log.Common(best.promise.History)})
		}
		return
	}
	if need := t.mustHold; !need.in(log.History) {
		t.waiting = fmt.Sprintf("waiting for %s, which has committed block %d that this disk lacks", need.knownTo, need.number)
		return
	}
	p.takeover, p.first = nil, log.End+1
	p.propose(nil)
}

// awaitedPromise names the promise that is still worth waiting for, if any.
func (p *primary) awaitedPromise() string {
	m, waited := p.m, p.m.now-p.takeover.began
	others, promises := 0, 0
	for _, member := range p.record.InSync {
		if member == m.self {
			continue
		}
		others++
		switch c := p.peer(member); {
		case c == nil:
			// Right after a restart, a link that is down may just not be up yet.
			if !m.vouched && waited < m.timing.Silence {
				return "waiting for a link to " + member.Node
			}
		case p.unhelpful(c):
		case c.promise != nil:
			promises++
		case m.now-c.claimedAt < m.timing.Stall:
			return "waiting for the promise of " + member.Node
		}
	}
	if !m.vouched && others > 0 && promises == 0 && waited < m.timing.RestartWait {
		return fmt.Sprintf("waiting up to %s for another of %s, in case this disk went back in time", m.timing.RestartWait, p.record.InSync)
	}
	return ""
}

// unhelpful reports whether a copy's log is out of reach, though its link is up.
func (p *primary) unhelpful(c *peer) bool {
	return p.silent(c) || c.fetching && p.m.now-c.askedAt >= p.m.timing.Stall
}

func (p *primary) promised(c *peer, promise Message) {
	c.promise = &promise
	if t := p.takeover; t != nil && promise.Commit > t.mustHold.number && !p.contradicts(promise.History) {
		t.mustHold = commitPoint{number: promise.Commit, epoch: promise.History.EpochOf(promise.Commit), knownTo: c.member.Node}
	}
}

// contradicts reports whether a log has another block in a committed one's place.
func (p *primary) contradicts(theirs block.History) bool {
	return p.m.log.Common(theirs) < min(p.m.log.committed, theirs.End)
}

// bestLog returns the peer whose log is to be adopted, or nil for the local one.
// A log that lacks a committed block is out of the running, whatever its epoch.
func (p *primary) bestLog() (best *peer) {
	need, top := p.takeover.mustHold, p.m.log.History
	short := !need.in(top)
	if short {
		top = block.History{}
	}
	for _, c := range p.peers {
		// An outsider's log matters only if this one has proved short.
		if c.promise == nil || p.unhelpful(c) || !short && !p.record.InSync.Has(c.member) {
			continue
		}
		if theirs := c.promise.History; need.in(theirs) && !p.contradicts(theirs) && theirs.Outranks(top) {
			best, top = c, theirs
		}
	}
	return best
}

func (p *primary) fetched(c *peer, message Message) error {
	c.fetching = false
	if p.takeover == nil || p.bestLog() != c || message.Position != p.m.log.Common(c.promise.History) {
		return nil // the search has moved on
	}
	if err := p.m.splice(message.Position, message.Blocks); err != nil {
		return fmt.Errorf("refusing the log of %s: %w", c.member.Node, err)
	}
	return nil
}

package protocol

import (
	"fmt"
	"time"
)

// takeover is a new primary's search for the log that it inherits, by rule 2.
type takeover struct {
	began time.Duration
	// source has been asked for the blocks after fetchAfter.
	source     *peer
	fetchAfter uint64
	// mustHold is the highest commit point that any peer has reported.
	mustHold struct {
		number, epoch uint64
		knownTo       string
	}
	// waiting says what the search is held up by.
	waiting string
}

// settleLog opens the epoch as soon as no better log can be had.
func (p *primary) settleLog() {
	t := p.takeover
	if t.waiting = p.awaitedPromise(); t.waiting != "" {
		return
	}
	log := &p.m.log
	if best := p.bestLog(); best != nil {
		t.waiting = "fetching the newest blocks from " + best.member.Node
		if t.source != best {
			t.source, t.fetchAfter = best, log.Common(best.promise.History)
			p.m.send(best.member, Message{Kind: Fetch, Epoch: p.record.Epoch, Position: t.fetchAfter})
		}
		return
	}
	t.source = nil
	if need := t.mustHold; log.EpochOf(need.number) != need.epoch {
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
		case p.silent(c):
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

// bestLog returns the peer whose log is to be adopted, or nil for the local one.
func (p *primary) bestLog() *peer {
	log, need := &p.m.log, &p.takeover.mustHold
	var best *peer
	top := log.History
	for _, c := range p.peers {
		if c.promise == nil {
			continue
		}
		theirs, committed := c.promise.History, c.promise.Commit
		common := log.Common(theirs)
		if common < min(log.committed, theirs.End) {
			continue // it contradicts a committed block, and compareLogs will deal with it
		}
		if committed > need.number {
			need.number, need.epoch, need.knownTo = committed, theirs.EpochOf(committed), c.member.Node
		}
		// An outsider's log matters only if it proves this one short.
		matters := p.record.InSync.Has(c.member) || common < committed
		if matters && !p.silent(c) && theirs.Outranks(top) {
			best, top = c, theirs
		}
	}
	return best
}

func (p *primary) fetched(c *peer, message Message) error {
	t := p.takeover
	if t == nil || t.source != c || t.fetchAfter != message.Position {
		return nil // the search has moved on
	}
	t.source = nil
	if err := p.m.splice(message.Position, message.Blocks); err != nil {
		return fmt.Errorf("refusing the log of %s: %w", c.member.Node, err)
	}
	return nil
}

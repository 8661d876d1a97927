package protocol

import (
	"fmt"
	"time"
)

// takeover is a new primary's search for the log that it inherits, by rule 2.
type takeover struct {
	began time.Duration
	// forced is set if the record has made this disk primary whatever it lacks (rule 10).
	forced bool
	// mustHold is the highest commit point that any copy has reported.
	mustHold commitPoint
	// waiting says what the search is held up by.
	waiting string
}

type commitPoint struct {
	point
	// displaced is set if the report is from a log that predates the last forcing.
	displaced bool
	knownTo   string
}

func (c commitPoint) higherThan(other commitPoint) bool {
	if c.displaced != other.displaced {
		return other.displaced
	}
	return c.number > other.number
}

// heardCommit is a commit point that the primary of that epoch has named. A member
// whose log ends before it has gone back in time.
type heardCommit struct{ number, epoch uint64 }

// under returns the commit point, or 0 if a forcing has made it void.
func (h heardCommit) under(forcedAt uint64) uint64 {
	if h.epoch < forcedAt {
		return 0
	}
	return h.number
}

func (p *primary) beginTakeover() {
	forced := p.displaced(p.m.log.Outline) && len(p.record.InSync) == 1
	p.takeover = &takeover{began: p.m.now, forced: forced, mustHold: p.ownCommitPoint()}
}

func (p *primary) displaced(log Outline) bool { return log.predates(p.record.ForcedAt) }

func (p *primary) ownCommitPoint() commitPoint {
	log := &p.m.log
	return commitPoint{point: log.knownCommit(log.committed), displaced: p.displaced(log.Outline), knownTo: p.m.self.Node}
}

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
	if t.forced { // only the logs that are within reach count
		t.mustHold = p.ownCommitPoint()
		for _, c := range p.peers {
			if p.logAvailable(c) && !c.promise.Log.partial() {
				p.mustHoldCommitOf(c)
			}
		}
	}

	switch best := p.bestLog(); {
	case best != nil:
		t.waiting = "fetching the newest blocks from " + best.member.Node
		if theirs := best.promise.Log; !best.fetching {
			best.fetching, best.askedAt = true, p.m.now
			p.m.send(best.member, Message{Kind: Fetch, Epoch: p.record.Epoch, Position: log.Common(theirs.History), Afresh: !log.canFollow(theirs)})
		}
	case log.partial():
		t.waiting = fmt.Sprintf("waiting for a node that has block %d: this disk was starting afresh, and is of no use without it", log.Base.Anchor)
	case !t.mustHold.in(log.Outline):
		t.waiting = fmt.Sprintf("waiting for %s, which has committed block %d that this disk lacks", t.mustHold.knownTo, t.mustHold.number)
	case p.lacksWhatItHeard():
		t.waiting = fmt.Sprintf("waiting for a node that has block %d, which is committed: this disk has gone back in time", p.m.heard.number)
	default:
		p.takeover, p.first = nil, log.End+1
		p.propose(nil)
	}
}

// mayLackBlocks reports whether this disk may lack what even an outsider has.
func (p *primary) mayLackBlocks() bool {
	return p.m.shortened || p.lacksWhatItHeard() || p.displaced(p.m.log.Outline)
}

func (p *primary) lacksWhatItHeard() bool { return p.m.log.End < p.m.heard.under(p.record.ForcedAt) }

// awaitedPromise names the promise that is still worth waiting for, if any.
func (p *primary) awaitedPromise() string {
	m, waited := p.m, p.m.now-p.takeover.began
	promises := 0
	for _, c := range p.peers {
		switch member := p.record.InSync.Has(c.member); {
		case p.logAvailable(c) && member:
			promises++
		case c.promise == nil && (member || p.mayLackBlocks()) && !p.silent(c) && m.now-c.claimedAt < m.options.Stall:
			return "waiting for the promise of " + c.member.Node
		}
	}
	if m.vouched {
		return ""
	}
	for _, member := range p.record.InSync {
		// Right after a restart, a link that is down may just not be up yet.
		if member != m.self && p.peer(member) == nil && waited < m.options.Silence {
			return "waiting for a link to " + member.Node
		}
	}
	switch {
	case promises > 0 || len(p.record.InSync) == 1:
	case m.shortened:
		return fmt.Sprintf("waiting for another of %s, because this disk has lost the end of its log", p.record.InSync)
	case p.displaced(m.log.Outline): // a member joins with a block of the forced epoch, or of a later one
		return fmt.Sprintf("waiting for another of %s, because this disk's log is from before the forced epoch %d", p.record.InSync, p.record.ForcedAt)
	case waited < m.options.RestartWait:
		return fmt.Sprintf("waiting up to %s for another of %s, in case this disk went back in time", m.options.RestartWait, p.record.InSync)
	}
	return ""
}

// logAvailable reports whether a copy's log is known and within reach.
func (p *primary) logAvailable(c *peer) bool {
	return c.promise != nil && !p.silent(c) && (!c.fetching || p.m.now-c.askedAt < p.m.options.Stall)
}

func (p *primary) promised(c *peer, promise Message) {
	if c.promise = &promise; p.takeover != nil {
		p.mustHoldCommitOf(c)
	}
}

func (p *primary) mustHoldCommitOf(c *peer) {
	theirs := c.promise.Log
	known := commitPoint{point: theirs.knownCommit(c.promise.Commit), displaced: p.displaced(theirs), knownTo: c.member.Node}
	if p.admissible(theirs) && known.higherThan(p.takeover.mustHold) {
		p.takeover.mustHold = known
	}
}

// admissible reports whether a log may take this one's place. One that has another
// block where this one has a committed one may not, but a log that was written
// since the last forcing beats any from before it (rule 10).
func (p *primary) admissible(theirs Outline) bool {
	log := &p.m.log
	if mine := p.displaced(log.Outline); mine != p.displaced(theirs) {
		return mine
	}
	return log.Common(theirs.History) >= min(log.committed, theirs.End) && (theirs.End < log.Base.Anchor || log.anchor().in(theirs))
}

// bestLog returns the peer whose log is to be adopted, or nil for the local one.
// A log that lacks a committed block is out of the running, whatever its epoch.
func (p *primary) bestLog() (best *peer) {
	need, top := p.takeover.mustHold, p.m.log.Outline
	short := !need.in(top) || top.partial()
	if short {
		top = Outline{}
	}
	for _, c := range p.peers {
		// An outsider's log matters only if this one has proved short, or may be.
		if !p.logAvailable(c) || !short && !p.mayLackBlocks() && !p.record.InSync.Has(c.member) {
			continue
		}
		if theirs := c.promise.Log; need.in(theirs) && !theirs.partial() && p.admissible(theirs) && theirs.Outranks(top.History) {
			best, top = c, theirs
		}
	}
	return best
}

func (p *primary) fetched(c *peer, piece Message) error {
	c.fetching = false
	if piece.Afresh {
		c.promise.Log = piece.Log // it may have been trimmed since
	}
	if p.takeover == nil || p.bestLog() != c {
		return nil // the search has moved on
	}
	log, theirs := &p.m.log, c.promise.Log
	if piece.Afresh == log.canFollow(theirs) || !piece.Afresh && piece.Position != log.Common(theirs.History) {
		return nil // and so has this log
	}
	if err := p.m.splice(piece, p.record.ForcedAt); err != nil {
		return fmt.Errorf("refusing the log of %s: %w", c.member.Node, err)
	}
	return nil
}

package protocol

import "time"

// peer is what a primary knows of the copy at the far end of one link.
type peer struct {
	member             Member
	claimedAt, heardAt time.Duration
	promise            *Message
	// fetching is set while the Fetch that was sent at askedAt is unanswered.
	fetching bool
	askedAt  time.Duration

	// matched is set once the logs were compared, and the copy can take this one.
	matched bool
	// diverged is set instead if the copy has committed a block that this log lacks.
	diverged bool
	// afresh is set until the copy has been told to drop its log.
	afresh bool
	// The copy has synced the log through acked, and was sent it through sent.
	acked, sent uint64
	// told is the commit point that it will know once it has read what it was sent.
	told        uint64
	round       uint64
	inFlight    []batch
	flightBytes int
	// loading is what is being read for the copy, if anything.
	loading *Load
	resync  resync

	pace pace
	// joining is set while commits wait for a copy that is not a member yet.
	joining bool
}

// batch is an Append that is not acknowledged yet.
type batch struct {
	through uint64
	// cost is what the batch counts for in the window.
	bytes, cost int
}

func newPeer(member Member, now time.Duration) *peer {
	return &peer{member: member, claimedAt: now, heardAt: now, pace: pace{progressAt: now, promptAt: now}}
}

func (p *primary) silent(c *peer) bool { return p.m.now-c.heardAt >= p.m.options.Silence }

func (p *primary) stalled(c *peer) bool { return p.m.now-c.pace.progressAt >= p.m.options.Stall }

// pace times how long a copy takes to get a block that the others already have.
type pace struct {
	// progressAt is when the copy last acknowledged a block, or had none to.
	progressAt time.Duration
	// promptAt is when it was last seen close behind the others.
	promptAt time.Duration
	// prompt is the verdict on the last block that was timed.
	prompt bool
	// timed is the block that is being timed, or 0.
	timed      uint64
	timedSince time.Duration
}

func (p *pace) tick(now time.Duration, acked, onPrimary, onOthers uint64) {
	if acked >= onPrimary {
		p.progressAt = now
	}
	switch {
	case p.timed != 0:
	case acked >= onOthers:
		p.prompt, p.promptAt = true, now
	default:
		p.timed, p.timedSince = onOthers, now
	}
}

func (p *pace) progressed(now time.Duration, acked uint64, limit time.Duration) {
	p.progressAt = now
	if p.timed == 0 || acked < p.timed {
		return
	}
	p.timed, p.prompt = 0, now-p.timedSince < limit
	if p.prompt {
		p.promptAt = now
	}
}

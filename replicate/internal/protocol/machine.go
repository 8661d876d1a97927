package protocol

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/replicate/internal/journal"
)

// Timing decides how soon a primary stops waiting. Safety does not depend on it.
type Timing struct {
	// Heartbeat is how often a primary asks its copies for a sign of life.
	Heartbeat time.Duration
	// Silence is how long a member may go unheard.
	Silence time.Duration
	// Stall is how long a member that is heard may hold commits up.
	Stall time.Duration
	// RestartWait is how long a restarted primary waits for another member's log.
	RestartWait time.Duration
}

// Options are a Machine's settings.
type Options struct {
	Timing
	// Copies is how many nodes may hold a copy, this one included.
	Copies int
	// ResyncBytesPerSecond is how fast each copy's backlog may shrink.
	ResyncBytesPerSecond int64
	// A scrub starts every ScrubInterval, if that is positive.
	ScrubInterval       time.Duration
	ScrubBytesPerSecond int64
	// SharesRates says that the caller holds a Load back for as long as its Rate demands.
	SharesRates bool
	// MayRest lets the machine be Resting.
	MayRest bool
}

// Machine is one node's part in one volume. It is primary, replica or neither.
type Machine struct {
	self    Member
	options Options
	// now is the sum of all ticks, so a node that was itself paused does not
	// blame its peers for the silence.
	now   time.Duration
	log   localLog
	links []Member
	out   Output

	loads    map[uint64]pendingLoad
	lastLoad uint64

	// minCopies is what the record's value is to become, or 0 to leave it alone.
	minCopies int
	// resyncWindow is 0, or takes the place of resyncWindowBytes.
	resyncWindow int

	primary *primary
	replica *replica
	repair  repair
	scrub   scrub

	// vouched is false from a restart until a primary has shown that this disk
	// did not go back in time.
	vouched bool
	// shortened is set for that long if the disk is known to have done so.
	shortened bool
	// heard is the highest commit point that a primary has named since then.
	heard heardCommit
	// recorded is the highest epoch of any record that was learnt. It stands in for
	// a promise that the disk has forgotten.
	recorded uint64
	// ended says why the last epoch that this node led is over.
	ended string
	alarm string
	// failure is final, by rule 8.
	failure error
}

// New returns the machine for a copy that has just been opened.
func New(self Member, options Options, found journal.Contents) *Machine {
	m := &Machine{self: self, options: options, log: newLocalLog(found), loads: map[uint64]pendingLoad{}, shortened: found.Shortened}
	m.repair = repair{m: m, unanswered: map[Member]bool{}, questions: map[Member]*Message{}}
	m.scrub = scrub{m: m, dueAt: min(firstScrubDelay, options.ScrubInterval)}
	for _, bad := range found.Damaged {
		m.repair.suspect(bad)
	}
	return m
}

// Tick says that time has passed.
func (m *Machine) Tick(elapsed time.Duration) {
	if p := m.primary; p == nil || p.resting() { // the tick is for a scrub or a repair
		m.Rested(elapsed)
	} else {
		m.now += elapsed
		p.tick(elapsed)
	}
	m.repair.tick()
	m.scrub.tick(elapsed)
	m.advance()
}

// SetCopies says how many nodes may hold a copy from now on, this one included.
func (m *Machine) SetCopies(count int) {
	if count == m.options.Copies {
		return
	}
	m.options.Copies = count
	if q := m.repair.inquiry; q != nil {
		clear(q.denied) // a node that has left must not answer for one that has not
	}
}

// SetMinCopies says what a primary is to make of the record's value, by rule 6.
func (m *Machine) SetMinCopies(wish int) {
	m.minCopies = max(wish, 0)
	m.advance()
}

// Linked says that a new link to peer is up, in place of any earlier one.
func (m *Machine) Linked(peer Member) {
	m.forget(peer)
	m.links = append(m.links, peer)
	m.repair.linked()
	if m.primary != nil {
		m.primary.claim(peer)
	}
	m.advance()
}

// Unlinked says that the link to peer broke. Nothing more of it may be received.
func (m *Machine) Unlinked(peer Member) {
	m.forget(peer)
	m.advance()
}

func (m *Machine) forget(peer Member) {
	m.links = slices.DeleteFunc(m.links, func(linked Member) bool { return linked == peer })
	m.repair.forget(peer)
	if m.primary != nil {
		m.primary.forget(peer)
	}
	if m.replica != nil && m.replica.primary == peer {
		m.replica = nil
	}
}

// Receive takes a message from a linked peer. After an error the link must be closed.
func (m *Machine) Receive(from Member, message Message) error {
	defer m.advance()
	switch {
	case m.failure != nil:
		return m.failure
	case message.Kind == Claim || message.Kind == Append || message.Kind == Fetch:
		return m.receiveAsReplica(from, message)
	case message.Kind == Ask:
		return m.repair.answer(from, message)
	case message.Kind == Answer:
		return m.repair.answered(from, message)
	case m.primary != nil:
		return m.primary.receive(from, message)
	}
	return nil
}

// Stored says that the oldest count writes are on stable storage.
func (m *Machine) Stored(count int) {
	m.log.stored(count)
	m.advance()
}

// Fail says that the disk has failed. The copy takes nothing from then on.
func (m *Machine) Fail(err error) { m.stop("its disk failed: "+err.Error(), err) }

func (m *Machine) stop(reason string, err error) {
	if m.failure == nil {
		m.StandDown(reason)
		m.replica, m.failure = nil, err
	}
}

// advance takes every step that the last event made possible.
func (m *Machine) advance() {
	if m.failure != nil {
		return
	}
	if m.primary != nil {
		m.primary.advance()
	}
	if m.replica != nil {
		m.replica.advance()
	}
	m.trimIfDue()
	m.repair.advance()
	m.scrub.advance()
}

func (m *Machine) vouch() { m.vouched, m.shortened, m.heard = true, false, heardCommit{} }

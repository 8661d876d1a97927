// Package protocol is the volume protocol as a state machine: primary-backup
// replication over an in-sync set that is kept in an outside record.
//
// A Machine reads no clock, starts no goroutine and does no I/O. Its caller
// feeds it events, one at a time, and carries out the Output. It keeps one
// invariant: every member of the record's set has every committed block on
// stable storage. docs/architecture.md lists the rules that the comments cite.
package protocol

import (
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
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

// Output is what a Machine wants done.
type Output struct {
	// Writes are to be stored in order, and reported to Stored.
	Writes []journal.Write
	// Sends may leave at once: a message that depends on a write is not put out
	// until that write is stored.
	Sends []Envelope
	// Loads are to be read from the local log, and reported to Loaded.
	Loads []Load
	// Swap is to be tried on the record, and the record reported to Learn. It is
	// put out again until the record has changed.
	Swap *Swap
	// Notes are decisions, with their reasons, for the log.
	Notes []string
}

// Envelope is a message for a linked peer.
type Envelope struct {
	To Member
	Message
}

// Load asks for blocks From to Through, or as many of the first as is convenient.
type Load struct {
	ID            uint64
	From, Through uint64
}

// Swap is a compare-and-swap of the record.
type Swap struct {
	Old, Next Record
}

// Machine is one node's part in one volume. It is primary, replica or neither.
type Machine struct {
	self   Member
	timing Timing
	// now is the sum of all ticks, so a node that was itself paused does not
	// blame its peers for the silence.
	now   time.Duration
	log   localLog
	links []Member
	loads uint64
	out   Output

	// minCopies is what the record's value is to become, or 0 to leave it alone.
	minCopies int

	primary *primary
	replica *replica

	// vouched is false from a restart until a primary has shown that this disk
	// did not go back in time.
	vouched bool
	// ended says why the last epoch that this node led is over.
	ended string
	alarm string
	// failure is final, by rule 8.
	failure error
}

// New returns the machine for a copy that has just been opened.
func New(self Member, timing Timing, found journal.Contents) *Machine {
	return &Machine{self: self, timing: timing, log: newLocalLog(found)}
}

// Take returns the output so far. It is valid until the next event.
func (m *Machine) Take() Output {
	out := m.out
	m.out = Output{Writes: out.Writes[:0], Sends: out.Sends[:0], Loads: out.Loads[:0]}
	return out
}

// Tick says that time has passed.
func (m *Machine) Tick(elapsed time.Duration) {
	m.now += elapsed
	if m.primary != nil {
		m.primary.tick()
	}
	m.advance()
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
		return m.obey(from, message)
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

// Loaded takes the outcome of a Load. A Load that is no longer wanted may have
// raced with a cut, so its outcome is ignored, an error too.
func (m *Machine) Loaded(id uint64, blocks []block.Block, err error) {
	var deliver func([]block.Block)
	if m.replica != nil && m.replica.loading == id {
		deliver = m.replica.loaded
	} else if m.primary != nil {
		deliver = m.primary.awaitsLoad(id)
	}
	switch {
	case deliver == nil:
	case err != nil:
		m.Fail(err)
	default:
		deliver(blocks)
		m.advance()
	}
}

// Fail says that the disk has failed. The copy takes nothing from then on.
func (m *Machine) Fail(err error) {
	if m.failure == nil {
		m.StandDown("its disk failed: " + err.Error())
		m.replica, m.failure = nil, err
	}
}

// advance takes every step that the last event made possible.
func (m *Machine) advance() {
	if m.primary != nil {
		m.primary.advance()
	}
	if m.replica != nil {
		m.replica.advance()
	}
}

func (m *Machine) send(to Member, message Message) {
	m.out.Sends = append(m.out.Sends, Envelope{To: to, Message: message})
}

func (m *Machine) load(from, through uint64) (id uint64) {
	m.loads++
	m.out.Loads = append(m.out.Loads, Load{ID: m.loads, From: from, Through: through})
	return m.loads
}

func (m *Machine) note(format string, args ...any) {
	m.out.Notes = append(m.out.Notes, fmt.Sprintf(format, args...))
}

package protocol

import (
	"fmt"
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// Progress is the part of a machine's state that changes with every block.
type Progress struct {
	End, Committed uint64
	Base           block.Base
	// Findings grows when mending has been tried, and Scrubs when a scrub has ended.
	Findings, Scrubs uint64
	// Leading is the epoch that this node leads, or 0. The fields below are about it.
	Leading uint64
	// Serving is set once the epoch's first block is committed.
	Serving bool
	// Round has been answered by the whole set.
	Round            uint64
	UncommittedBytes int
}

// Progress is cheap enough to call after every event.
func (m *Machine) Progress() Progress {
	progress := Progress{End: m.log.End, Committed: m.log.committed, Base: m.log.Base, Findings: m.repair.findings, Scrubs: m.scrub.passes}
	if p := m.primary; p != nil {
		progress.Leading, progress.Round, progress.UncommittedBytes = p.record.Epoch, p.answered, p.tailBytes
		progress.Serving = p.takeover == nil && m.log.committed >= p.first
	}
	return progress
}

// StoredEpoch is the epoch that wrote a block, or 0 if the block is not stored.
func (m *Machine) StoredEpoch(number uint64) uint64 {
	if number > m.log.synced {
		return 0
	}
	return m.log.EpochOf(number)
}

// Ended says why the last epoch that this node led is over.
func (m *Machine) Ended() string { return m.ended }

// Failure is the error that took the copy out of service, if any.
func (m *Machine) Failure() error { return m.failure }

// Status describes a copy to its agent and to operators.
type Status struct {
	// End is the copy's last block, LastEpoch wrote it, and Committed is the last
	// that the copy knows to be committed.
	End, LastEpoch, Committed uint64
	// Promised is the highest epoch that the copy has met.
	Promised uint64
	// Vouched is false from a restart until a primary has shown that the disk did
	// not go back in time.
	Vouched bool
	// Partial is set while a copy that has started afresh lacks the anchor of its
	// base. It cannot lead on such a log, even by force.
	Partial bool
	// Alarms are sentences about logs that contradict each other.
	Alarms []string

	// Damaged blocks are bad here, and may yet be mended. Lost ones are not among
	// them: no node has a good copy of those.
	Damaged, Lost []block.Range
	// Repaired counts the blocks that were mended since the copy was opened.
	Repaired uint64
	// ScrubbedAt is when the last scrub since then ended. SetAside lists the
	// directories with tails that were displaced. A Machine leaves both empty.
	ScrubbedAt time.Time
	SetAside   []string

	// The rest is known only to a primary.

	Record Record
	// Waiting says why nothing can commit, or is empty.
	Waiting string
	// Short is set while commits wait because fewer than MinCopies members are fit.
	Short bool
	// LagBlocks counts, for each node in touch, the committed blocks that it lacks.
	LagBlocks map[string]uint64
	// Resync has those of them that are catching up on a backlog.
	Resync map[string]Resync
}

// Status is the machine's state now.
func (m *Machine) Status() Status {
	status := Status{
		End: m.log.End, LastEpoch: m.log.LastEpoch(), Committed: m.log.committed, Promised: m.log.promised, Vouched: m.vouched,
		Partial: m.log.partial(), Damaged: m.repair.damaged.Without(m.repair.lost...), Lost: m.repair.lost, Repaired: m.repair.repaired,
	}
	if m.alarm != "" {
		status.Alarms = append(status.Alarms, m.alarm)
	}
	p := m.primary
	if p == nil {
		return status
	}
	status.Record, status.Waiting, status.Short = p.record, p.waiting(), p.takeover == nil && p.short()
	status.LagBlocks, status.Resync = map[string]uint64{m.self.Node: 0}, map[string]Resync{}
	for _, c := range p.peers {
		if c.diverged {
			status.Alarms = append(status.Alarms, p.divergence(c))
		} else if c.matched && !p.silent(c) {
			status.LagBlocks[c.member.Node] = m.log.committed - min(c.acked, m.log.committed)
			if !c.resync.near && c.resync.logBytes > 0 {
				status.Resync[c.member.Node] = c.progress()
			}
		}
	}
	return status
}

func (p *primary) waiting() string {
	if p.takeover != nil {
		return p.takeover.waiting
	}
	for _, member := range p.record.InSync {
		switch why := p.troubleWith(member); {
		case why == fit || why == slow:
		case p.swap != nil:
			return fmt.Sprintf("waiting to record that %s has left the in-sync set, because %s", member.Node, why)
		default:
			return fmt.Sprintf("confirming nothing until %d copies are in sync: %s is missing because %s", p.record.MinCopies, member.Node, why)
		}
	}
	return ""
}

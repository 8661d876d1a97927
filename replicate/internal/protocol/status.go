package protocol

import "fmt"

// Progress is the part of a machine's state that changes with every block.
type Progress struct {
	End, Committed uint64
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
	progress := Progress{End: m.log.End, Committed: m.log.committed}
	if p := m.primary; p != nil {
		progress.Leading, progress.Round, progress.UncommittedBytes = p.record.Epoch, p.answered, p.tailBytes
		progress.Serving = p.takeover == nil && m.log.committed >= p.first
	}
	return progress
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
	// Alarms are sentences about logs that contradict each other.
	Alarms []string

	// The rest is known only to a primary.

	Record Record
	// Waiting says why nothing can commit, or is empty.
	Waiting string
	// Short is set while commits wait because fewer than MinCopies members are fit.
	Short bool
	// LagBlocks counts, for each node in touch, the committed blocks that it lacks.
	LagBlocks map[string]uint64
}

// Status is the machine's state now.
func (m *Machine) Status() Status {
	status := Status{
		End: m.log.End, LastEpoch: m.log.LastEpoch(), Committed: m.log.committed, Promised: m.log.promised, Vouched: m.vouched,
	}
	if m.alarm != "" {
		status.Alarms = append(status.Alarms, m.alarm)
	}
	p := m.primary
	if p == nil {
		return status
	}
	status.Record, status.Waiting, status.Short = p.record, p.waiting(), p.takeover == nil && p.short()
	status.LagBlocks = map[string]uint64{m.self.Node: 0}
	for _, c := range p.peers {
		if c.diverged {
			status.Alarms = append(status.Alarms, p.divergence(c))
		} else if c.matched && !p.silent(c) {
			status.LagBlocks[c.member.Node] = m.log.committed - min(c.acked, m.log.committed)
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

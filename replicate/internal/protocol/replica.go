package protocol

import (
	"fmt"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// replica follows one primary, for one epoch, over one link.
type replica struct {
	m       *Machine
	primary Member
	// forcedAt is from the primary's record.
	epoch, forcedAt uint64

	owesPromise bool
	// matched is the last block known to be the same in both logs.
	matched uint64
	// commit and round are the primary's latest.
	commit, round uint64
	lastAck       struct{ position, round uint64 }
}

// receiveAsReplica takes a message from a node that believes it is primary.
func (m *Machine) receiveAsReplica(from Member, message Message) error {
	if newest := max(m.log.promised, m.recorded); message.Epoch < newest { // rule 3
		m.send(from, Message{Kind: Refuse, Epoch: newest})
		return nil
	}
	if message.Kind == Claim {
		if m.primary != nil && message.Epoch == m.log.promised {
			return fmt.Errorf("%s claims epoch %d, which this node leads", from.Node, message.Epoch)
		}
		m.StandDown(fmt.Sprintf("%s has taken over at epoch %d", from.Node, message.Epoch))
		m.promise(message.Epoch)
		m.replica = &replica{m: m, primary: from, epoch: message.Epoch, forcedAt: message.Position, owesPromise: true}
		return nil
	}

	r := m.replica
	if r == nil || r.primary != from || r.epoch != message.Epoch {
		return fmt.Errorf("%s writes in epoch %d without having claimed it", from.Node, message.Epoch)
	}
	if message.Kind == Fetch {
		return r.fetch(message)
	}
	return r.append(message)
}

func (r *replica) append(message Message) error {
	m := r.m
	if !message.Afresh && message.Position > m.log.End {
		return fmt.Errorf("%s counts on block %d, and this log ends at %d", r.primary.Node, message.Position, m.log.End)
	}
	if err := m.splice(message, r.forcedAt); err != nil {
		m.alarm = fmt.Sprintf("%s refuses the log of %s: %v", m.self.Node, r.primary.Node, err)
		return fmt.Errorf("refusing the log of %s: %w", r.primary.Node, err)
	}
	r.matched, r.commit, r.round = message.end(), message.Commit, message.Round
	if r.commit > m.heard.under(r.forcedAt) {
		m.heard = heardCommit{number: r.commit, epoch: r.epoch}
	}
	return nil
}

func (r *replica) fetch(message Message) error {
	m, log := r.m, &r.m.log
	piece, lastCRC := log.pieceAfter(message.Position, message.Afresh), log.lastCRC
	if piece.Position >= log.synced || log.synced < log.End {
		return fmt.Errorf("%s asks for block %d, and this log ends at %d", r.primary.Node, piece.Position+1, log.synced)
	}
	m.load(Load{Range: block.Range{From: piece.Position + 1, Through: log.End}}, func(extent Extent) {
		if m.replica == r {
			piece = log.fill(piece, extent, lastCRC)
			piece.Kind, piece.Epoch = Fetched, r.epoch
			m.send(r.primary, piece)
		}
	})
	return nil
}

func (r *replica) advance() {
	m, log := r.m, &r.m.log
	if r.owesPromise && log.allStored() {
		r.owesPromise = false
		m.send(r.primary, Message{Kind: Promise, Epoch: r.epoch, Commit: log.committed, Log: log.clone()})
	}

	held := min(r.matched, log.synced)
	log.commit(min(r.commit, held))
	if held >= r.commit && log.EpochOf(r.commit) == r.epoch {
		m.vouch()
		m.alarm = ""
	}
	if held > r.lastAck.position || r.round > r.lastAck.round {
		r.lastAck.position, r.lastAck.round = held, r.round
		m.send(r.primary, Message{Kind: Ack, Epoch: r.epoch, Position: held, Round: r.round})
	}
}

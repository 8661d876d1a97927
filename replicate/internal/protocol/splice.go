package protocol

import (
	"errors"
	"fmt"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

// ErrSetAside is the Failure of a copy that has to take back blocks that it had
// called committed. The writes that were put out with it are still to be stored.
var ErrSetAside = errors.New("a forced takeover has displaced committed blocks, which are set aside")

// splice puts a piece of a peer's log in its place, and cuts what the log has
// from there on. forcedAt is the record's.
func (m *Machine) splice(piece Message, forcedAt uint64) error {
	if piece.empty() {
		return nil
	}
	log, shared := &m.log, piece.Position
	if piece.Afresh {
		shared = log.Common(piece.Log.History)
	}
	revokes := shared < log.committed || piece.Afresh && !log.anchor().in(piece.Log)
	displaced := log.predates(forcedAt)
	if revokes && !displaced { // rule 3
		return fmt.Errorf("it would cut block %d, which is committed", shared+1)
	}
	if err := m.checkPiece(piece); err != nil {
		return err
	}

	switch {
	case shared == log.End:
	case displaced: // rule 10: even a block that is not known to be committed may have been confirmed
		after := shared
		if piece.Afresh { // the shared blocks go too, and may be bad at the source
			after = min(shared, piece.Position)
		}
		m.note("setting blocks %d to %d aside, because the forced epoch %d has displaced them", max(after+1, log.Base.First), log.End, forcedAt)
		m.putOut(Write{Aside: &Aside{After: after, Name: fmt.Sprintf("before-epoch-%d", forcedAt)}})
		m.cut(shared)
	default:
		m.note("cutting blocks %d to %d, which were never committed", shared+1, log.End)
		m.cut(shared)
	}
	if piece.Afresh {
		m.startAfresh(piece)
	}
	if piece.Bad > 0 {
		m.appendHole(piece)
	}
	for _, b := range piece.Blocks {
		m.append(b)
	}
	if revokes {
		m.stop(ErrSetAside.Error(), ErrSetAside)
	}
	return nil
}

func (m *Machine) startAfresh(piece Message) {
	log, source := &m.log, piece.Log
	m.note("starting afresh at block %d, because this log cannot be continued from its block %d", source.Base.First, log.End)
	m.cut(min(log.End, piece.Position))
	m.repair.dismiss(block.Range{Through: lastBlock})
	log.Outline = Outline{History: source.through(piece.Position), Base: source.Base, AnchorEpoch: source.AnchorEpoch}
	log.lastCRC, log.keep, log.nextTrim = 0, nil, nil
	if piece.Bad == 0 {
		log.lastCRC = piece.Blocks[0].Previous()
	}
	m.vouched = false
	m.write(journal.Write{Restart: &journal.Origin{
		Base: log.Base, AnchorEpoch: log.AnchorEpoch, History: log.Clone(), LastCRC: log.lastCRC,
	}})
}

// appendHole takes over the sender's damage, to be mended like any other (rule 8).
func (m *Machine) appendHole(piece Message) {
	log, hole := &m.log, block.Range{From: piece.Position + 1, Through: piece.Position + piece.Bad}
	log.History, log.lastCRC = piece.Log.through(hole.Through), piece.CRC
	m.write(journal.Write{Hole: &journal.Hole{First: hole.From, History: log.Clone(), LastCRC: log.lastCRC}})
	m.repair.found(hole)
}

// checkPiece makes sure that the log will be in order with the piece in it.
func (m *Machine) checkPiece(piece Message) error {
	log, source, after := &m.log, piece.Log, piece.Position
	epoch, crc := log.EpochOf(after), log.lastCRC
	switch {
	case piece.Afresh && (after+1 != source.Base.First || source.partial() || !source.anchor().in(source)):
		return fmt.Errorf("block %d is not the start of a whole log", after+1)
	case !piece.Afresh && (after > log.End || after+1 < log.Base.First):
		return fmt.Errorf("block %d does not fit a log of blocks %d to %d", after+1, log.Base.First, log.End)
	case piece.Afresh || piece.Bad > 0:
		if after > source.End || piece.Bad > source.End-after || source.LastEpoch() > log.promised || !piece.Afresh && log.Common(source.History) < after {
			return fmt.Errorf("the history does not fit block %d", after+1)
		}
		epoch = source.EpochOf(after + piece.Bad)
	}
	if piece.Bad > 0 {
		after, crc = after+piece.Bad, piece.CRC
	} else if piece.Afresh || after < log.End {
		crc = piece.Blocks[0].Previous() // only the journal may know that block's CRC, and it checks
	}
	for _, b := range piece.Blocks {
		after++
		if b.Number() != after || b.Previous() != crc || b.Epoch() < max(epoch, 1) || b.Epoch() > log.promised {
			return fmt.Errorf("block %d of epoch %d does not continue the log at block %d", b.Number(), b.Epoch(), after)
		}
		epoch, crc = b.Epoch(), b.CRC()
	}
	return nil
}

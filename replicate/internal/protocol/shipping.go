package protocol

import (
	"fmt"
	"slices"

	"github.com/warrenmq/warren/replicate/internal/block"
)

const (
	// windowBytes bounds what one copy has been sent and has not synced.
	windowBytes = 8 << 20
	// blockCostBytes is added to each block's size, to bound the count of tiny ones.
	blockCostBytes = 256
	// A message takes no further block once it has MaxBatchBytes or MaxBatchBlocks.
	// A copy cannot answer while one arrives, so a long one would pass for silence.
	MaxBatchBytes  = 1 << 20
	MaxBatchBlocks = 4096
)

// compareLogs finds where to go on with a copy that has promised.
func (p *primary) compareLogs(c *peer) {
	if c.promise == nil || c.matched || c.diverged {
		return
	}
	log, theirs := &p.m.log, c.promise.Log
	if !theirs.knownCommit(c.promise.Commit).in(log.Outline) && !p.displaced(theirs) { // rules 3 and 10
		c.diverged = true
		p.m.note("%s", p.divergence(c))
		return
	}
	common := log.Common(theirs.History)
	if c.afresh = !theirs.canFollow(log.Outline); c.afresh {
		common = 0
	}
	c.matched, c.acked, c.sent = true, common, common
	c.pace = pace{progressAt: p.m.now, promptAt: p.m.now}
	c.resync = resync{near: common >= p.beforeTail() && !c.afresh, measuredAt: p.m.now}
}

func (p *primary) divergence(c *peer) string {
	return fmt.Sprintf("%s has committed block %d, which the log of %s lacks, so a disk has gone back in time: %[1]s is left untouched, and may hold messages that are nowhere else",
		c.member.Node, c.promise.Log.knownCommit(c.promise.Commit).number, p.m.self.Node)
}

// beforeTail is the last block that has to be loaded to be sent. It is stored.
func (p *primary) beforeTail() uint64 { return p.m.log.End - uint64(len(p.tail)) }

// ship sends a copy what it lacks, without waiting for the local sync.
func (p *primary) ship(c *peer) {
	log, beforeTail := &p.m.log, p.beforeTail()
	if c.awaitsTurn() && !p.limited(c) { // commits have come to wait for it
		c.loading = nil
	}
	for c.matched && c.loading == nil && c.sent < log.End && p.room(c) > 0 {
		piece := log.pieceAfter(c.sent, c.afresh)
		if piece.Position < beforeTail {
			p.shipStored(c, piece)
			return
		}
		unsent := p.tail[piece.Position-beforeTail:]
		count, room := 0, min(MaxBatchBytes, p.room(c))
		for ; count < min(len(unsent), MaxBatchBlocks) && room > 0; count++ {
			room -= len(unsent[count]) + blockCostBytes
		}
		c.resync.near = true
		p.sendPiece(c, log.fill(piece, Extent{Blocks: slices.Clone(unsent[:count])}, 0))
	}
}

// shipStored sends a bad block as a hole, so that no resync waits for a repair.
func (p *primary) shipStored(c *peer, piece Message) {
	m, through, lastCRC := p.m, p.beforeTail(), p.m.log.lastCRC
	if len(p.tail) > 0 {
		lastCRC = p.tail[0].Previous()
	}
	load := p.backlog(c, block.Range{From: piece.Position + 1, Through: through})
	c.loading = &load
	m.load(load, func(extent Extent) {
		if c.loading != &load {
			return
		}
		if c.loading = nil; load.Rate == Unlimited {
			c.resync.appendedBytes = max(0, c.resync.appendedBytes-size(extent.Blocks))
		}
		if m.primary != p || p.peer(c.member) != c || extent.Count() == 0 || piece.Afresh && piece.Position+1 != m.log.Base.First {
			return
		}
		piece = m.log.fill(piece, extent, lastCRC)
		c.resync.near, c.resync.logBytes, c.resync.unsentBytes = piece.end() == through, extent.LogBytes, extent.RestBytes
		p.sendPiece(c, piece)
	})
}

func (p *primary) sendPiece(c *peer, piece Message) {
	if piece.Afresh {
		c.afresh, c.joining = false, false
		p.m.note("%s starts afresh at block %d", c.member.Node, piece.Position+1)
	}
	p.sendAppend(c, piece)
	c.sent = piece.end()
	bytes := size(piece.Blocks)
	sent := batch{through: c.sent, bytes: bytes, cost: bytes + blockCostBytes*max(1, len(piece.Blocks))}
	c.inFlight = append(c.inFlight, sent)
	c.flightBytes += sent.cost
	if p.limited(c) {
		c.resync.allowance -= allowance(bytes)
	}
}

func (p *primary) sendAppend(c *peer, piece Message) {
	piece.Kind, piece.Epoch, piece.Commit, piece.Round = Append, p.record.Epoch, p.m.log.committed, p.round
	c.told = min(piece.Commit, piece.end())
	p.m.send(c.member, piece)
}

// startRound is also the heartbeat, and tells idle copies of the commit point.
func (p *primary) startRound() {
	p.round++
	for _, c := range p.peers {
		p.sendAppend(c, Message{Position: c.sent})
	}
}

func (p *primary) acknowledged(c *peer, ack Message) error {
	if ack.Position > c.sent || ack.Round > p.round {
		return fmt.Errorf("%s acknowledges block %d and round %d, which it was not sent", c.member.Node, ack.Position, ack.Round)
	}
	c.round = max(c.round, ack.Round)
	if ack.Position <= c.acked {
		return nil
	}
	c.acked = ack.Position
	c.pace.progressed(p.m.now, c.acked, p.m.options.Silence/2)
	landed := 0
	for ; landed < len(c.inFlight) && c.inFlight[landed].through <= c.acked; landed++ {
		c.flightBytes -= c.inFlight[landed].cost
		c.resync.landedBytes += int64(c.inFlight[landed].bytes)
	}
	c.inFlight = slices.Delete(c.inFlight, 0, landed)
	return nil
}

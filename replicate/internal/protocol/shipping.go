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
	common := p.m.log.Common(c.promise.History)
	if common < c.promise.Commit { // rule 3
		c.diverged = true
		p.m.note("%s", p.divergence(c))
		return
	}
	c.matched, c.acked, c.sent = true, common, common
	c.pace = pace{progressAt: p.m.now, promptAt: p.m.now}
}

func (p *primary) divergence(c *peer) string {
	return fmt.Sprintf("%s has committed block %d, which the log of %s lacks, so a disk has gone back in time: %[1]s is left untouched, and may hold messages that are nowhere else",
		c.member.Node, c.promise.Commit, p.m.self.Node)
}

// ship sends a copy what it lacks, without waiting for the local sync.
func (p *primary) ship(c *peer) {
	log := &p.m.log
	beforeTail := log.End - uint64(len(p.tail))
	for c.matched && c.loading == 0 && c.sent < log.End && c.flightBytes < windowBytes {
		if c.sent < beforeTail {
			if through := min(beforeTail, log.synced); c.sent < through {
				c.loading = p.m.load(c.sent+1, through)
			}
			return
		}
		unsent := p.tail[c.sent-beforeTail:]
		count, room := 0, min(MaxBatchBytes, windowBytes-c.flightBytes)
		for ; count < min(len(unsent), MaxBatchBlocks) && room > 0; count++ {
			room -= len(unsent[count]) + blockCostBytes
		}
		p.sendAppend(c, slices.Clone(unsent[:count]))
	}
}

func (p *primary) awaitsLoad(id uint64) func([]block.Block) {
	for _, c := range p.peers {
		if c.loading == id {
			return func(blocks []block.Block) {
				c.loading = 0
				p.sendAppend(c, blocks)
			}
		}
	}
	return nil
}

func (p *primary) sendAppend(c *peer, blocks []block.Block) {
	p.m.send(c.member, Message{
		Kind: Append, Epoch: p.record.Epoch, Position: c.sent, Commit: p.m.log.committed, Round: p.round, Blocks: blocks,
	})
	if len(blocks) == 0 {
		return
	}
	c.sent += uint64(len(blocks))
	sent := batch{through: c.sent}
	for _, b := range blocks {
		sent.bytes += len(b) + blockCostBytes
	}
	c.inFlight = append(c.inFlight, sent)
	c.flightBytes += sent.bytes
}

// startRound is also the heartbeat, and tells idle copies of the commit point.
func (p *primary) startRound() {
	p.round++
	for _, c := range p.peers {
		p.sendAppend(c, nil)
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
	c.pace.progressed(p.m.now, c.acked, p.m.timing.Silence/2)
	landed := 0
	for ; landed < len(c.inFlight) && c.inFlight[landed].through <= c.acked; landed++ {
		c.flightBytes -= c.inFlight[landed].bytes
	}
	c.inFlight = slices.Delete(c.inFlight, 0, landed)
	return nil
}

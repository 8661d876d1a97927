package protocol

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// primary leads one epoch. It first settles which log it inherits
// (takeover.go), then ships blocks (shipping.go) and keeps the set (insync.go).
type primary struct {
	m      *Machine
	record Record
	// swap is a change of the set whose outcome is not known yet.
	swap  *Swap
	peers []*peer

	// takeover is nil once the log is settled.
	takeover *takeover
	// first is the empty block that opens the epoch.
	first uint64
	// tail has the blocks of this epoch that are not committed yet.
	tail      []block.Block
	tailBytes int

	// round was last sent, answered was answered by all who are awaited, and
	// wanted has been handed to a caller.
	round, answered, wanted uint64
	nextHeartbeat           time.Duration
	departures              map[Member]departure
}

// Lead starts the epoch of a record that this process has just swapped in.
func (m *Machine) Lead(record Record) error {
	switch {
	case m.failure != nil:
		return m.failure
	case record.Primary != m.self || !record.InSync.Has(m.self):
		return errors.New("the record does not make this disk primary")
	case record.Epoch <= m.log.promised: // rule 2: no epoch is led twice
		return fmt.Errorf("epoch %d is over: this node has met epoch %d", record.Epoch, m.log.promised)
	}
	m.StandDown(fmt.Sprintf("it starts epoch %d", record.Epoch))
	m.replica = nil
	m.promise(record.Epoch)
	m.primary = &primary{m: m, record: record, departures: map[Member]departure{}}
	m.primary.beginTakeover()
	for _, linked := range m.links {
		m.primary.claim(linked)
	}
	m.advance()
	return nil
}

// StandDown ends the epoch that this node leads, if it leads one.
func (m *Machine) StandDown(reason string) {
	if m.primary != nil {
		m.primary, m.ended = nil, reason
	}
}

// Learn takes a record that was read, or returned by a swap.
func (m *Machine) Learn(record Record) {
	p := m.primary
	m.recorded = max(m.recorded, record.Epoch)
	switch {
	case p == nil || record.Serial <= p.record.Serial:
		// Rule 5: an unchanged record does not show that a swap has failed.
	case record.Epoch != p.record.Epoch:
		m.StandDown(fmt.Sprintf("%s has taken over at epoch %d", record.Primary.Node, record.Epoch))
	default:
		p.adoptSet(record)
		m.advance()
	}
}

// Propose makes payload the next block and returns its number. The machine must be serving.
func (m *Machine) Propose(payload []byte) uint64 {
	m.primary.propose(payload)
	m.advance()
	return m.log.End
}

// RequestRound returns a round that is answered only by what the members say
// from now on. The machine must be serving.
func (m *Machine) RequestRound() uint64 {
	p := m.primary
	p.wanted = p.round + 1
	m.advance()
	return p.wanted
}

func (p *primary) propose(payload []byte) {
	log := &p.m.log
	b := block.New(block.Header{Previous: log.lastCRC, Number: log.End + 1, Epoch: p.record.Epoch, Commit: log.committed}, payload)
	p.m.append(b)
	p.tail = append(p.tail, b)
	p.tailBytes += len(b)
	for _, c := range p.peers {
		if c.matched && p.limited(c) {
			c.resync.allowance += allowance(len(b))
			c.resync.appendedBytes += len(b)
		}
	}
}

func (p *primary) claim(member Member) {
	p.peers = append(p.peers, newPeer(member, p.m.now))
	p.m.send(member, Message{Kind: Claim, Epoch: p.record.Epoch, Position: p.record.ForcedAt})
}

func (p *primary) forget(member Member) {
	p.peers = slices.DeleteFunc(p.peers, func(c *peer) bool { return c.member == member })
}

// peer returns nil for a member that is not linked.
func (p *primary) peer(member Member) *peer {
	for _, c := range p.peers {
		if c.member == member {
			return c
		}
	}
	return nil
}

func (p *primary) receive(from Member, message Message) error {
	if message.Kind == Refuse && message.Epoch > p.record.Epoch {
		p.m.StandDown(fmt.Sprintf("%s has moved on to epoch %d", from.Node, message.Epoch))
		return nil
	}
	if message.Epoch != p.record.Epoch {
		return nil // an answer to an earlier epoch of this node
	}
	c := p.peer(from)
	c.heardAt = p.m.now
	switch message.Kind {
	case Promise:
		p.promised(c, message)
	case Ack:
		return p.acknowledged(c, message)
	case Fetched:
		return p.fetched(c, message)
	}
	return nil
}

func (p *primary) tick(elapsed time.Duration) {
	if p.takeover == nil {
		for _, c := range p.peers {
			c.pace.tick(p.m.now, c.acked, p.m.log.synced, p.heldByOthers(c))
			c.resync.tick(p.m.now, elapsed, p.m.options.ResyncBytesPerSecond)
			if (c.resync.allowance < 0 || c.awaitsTurn()) && len(c.inFlight) == 0 {
				c.pace.progressAt = p.m.now // it is the limit that holds the copy up
			}
		}
	}
	if p.m.now >= p.nextHeartbeat {
		p.nextHeartbeat = p.m.now + p.m.options.Heartbeat
		p.startRound()
		p.m.out.Swap = p.swap
	}
}

func (p *primary) advance() {
	if p.takeover != nil {
		if p.settleLog(); p.takeover != nil {
			return
		}
	}
	for _, c := range p.peers {
		p.compareLogs(c)
	}
	p.reviewSet()
	p.commit()
	for _, c := range p.peers {
		p.ship(c)
	}
	if p.wanted > p.round && p.answered == p.round {
		p.startRound()
		p.commit()
	}
}

// commit applies rule 1.
func (p *primary) commit() {
	log := &p.m.log
	held, round := log.synced, p.round
	for member := range p.awaited {
		c := p.peer(member)
		if c == nil {
			return
		}
		held, round = min(held, c.acked), min(round, c.round)
	}
	p.answered = max(p.answered, round)

	// Inherited blocks commit only with the epoch's first. Until that is on every
	// member, a log of an epoch in between could still outrank them.
	if held < p.first || held <= log.committed {
		return
	}
	log.committed = held
	p.m.vouch()
	done := len(p.tail) - int(log.End-held)
	p.tailBytes -= size(p.tail[:done])
	p.tail = slices.Delete(p.tail, 0, done)
}

// awaited yields, perhaps more than once, each other member that commits wait
// for: the set, the set that a swap may have made (rule 5), and joiners (rule 4).
func (p *primary) awaited(yield func(Member) bool) {
	sets := [2]Set{p.record.InSync}
	if p.swap != nil {
		sets[1] = p.swap.Next.InSync
	}
	for _, set := range sets {
		for _, member := range set {
			if member != p.m.self && !yield(member) {
				return
			}
		}
	}
	for _, c := range p.peers {
		if c.joining && !yield(c.member) {
			return
		}
	}
}

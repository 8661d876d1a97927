package engine

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/death"
	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// maxLetterPropertiesBytes keeps an entry within a block, however long a message's history grows.
const maxLetterPropertiesBytes = 192 << 10

// forwardLetters dead-letters messages until the engine ends. It is a goroutine
// of its own because a message must be read from its volume to be routed.
func (e *Engine) forwardLetters() error {
	for {
		batch, err := e.takeLetters()
		if err != nil {
			return err
		}
		var reader store.Reader
		for i := range batch {
			if err := e.forwardLetter(&reader, &batch[i]); isUnreadable(err) {
				e.withdrawLetter(&batch[i], err)
			} else if err != nil {
				return err
			}
			e.mu.Lock()
			err := e.throttle(e.life)
			e.mu.Unlock()
			if err != nil {
				return err
			}
		}
	}
}

func (e *Engine) forwardLetter(reader *store.Reader, l *letter) error {
	if e.leaveToSuccessor(l) {
		return nil
	}
	m, err := e.readLetter(reader, l)
	if err != nil {
		return err
	}
	p, to, bad := redirect(&m, l)
	if bad != nil {
		return bad
	}
	trail := death.Trail(to.headers)
	// One that must not be dropped stays in its queue, and counts there, while it has nowhere to go.
	stranded := e != e.front && l.to.AtLeastOnce && !e.front.hasRoute(l.from.Vhost, &p.Message)

	e.mu.Lock()
	queues, routed := e.routeLetter(l, p, &to)
	queues = slices.DeleteFunc(queues, func(q *liveQueue) bool { return trail[q.Name] })
	if !stranded && routed && e.needsTransit(l, queues) {
		queues = append(queues[:0], e.transitForLetter(l))
	}
	if len(m.Chunks.Blocks) > 0 {
		queues, p.chunks, e.letters.spreading = slices.Clone(queues), map[*volume]*store.Chunks{l.from.volume: &m.Chunks}, p
		e.mu.Unlock()
		if err := e.spreadChunks(reader, l.from.volume, p, queues); err != nil {
			return err
		}
		e.mu.Lock()
	}
	if e.phase != stopped {
		e.moveLetter(l, p, queues, routed)
	}
	e.mu.Unlock()
	return nil
}

// leaveToSuccessor keeps a drain short: the next active will find by itself
// that a durable message has expired or is over the limit.
func (e *Engine) leaveToSuccessor(l *letter) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	leave := e.phase != serving && l.from.volume == e.home && !l.from.deleted && l.refused == nil &&
		(l.reason == death.Expired || l.reason == death.MaxLength)
	if leave {
		e.finishLetter(l)
	}
	return leave
}

func (e *Engine) readLetter(reader *store.Reader, l *letter) (store.Message, error) {
	v := l.from.volume
	if l.refused == nil {
		m, err := reader.Message(v.Blocks, l.item.Ref)
		if m.Lost {
			err = errLost
		}
		return m, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return l.refused.Message, e.await(e.life, func() bool { return v.reached.Covers(l.readable) })
}

// redirect returns the message that m becomes, and its address.
func redirect(m *store.Message, l *letter) (*publication, address, *wire.Exception) {
	properties, err := wire.DecodeProperties(m.Properties)
	if err != nil {
		return nil, address{}, err
	}
	death.Record(&properties, death.Death{
		Queue: l.from.Name, Reason: l.reason, Time: time.Now(), Exchange: string(m.Exchange), RoutingKey: string(m.RoutingKey),
	})
	p := &publication{Message: *m, priority: properties.Priority, ttl: settings.Forever, secondHand: true}
	p.Exchange = []byte(l.to.Exchange)
	if l.to.Key != nil {
		p.RoutingKey, p.BCC = []byte(*l.to.Key), nil
		properties.Headers = wire.Without(properties.Headers, "CC")
	}
	p.Properties = encodeProperties(&properties)
	cc, err := copies(properties.Headers, "CC")
	return p, address{p.RoutingKey, properties.Headers, cc, p.BCC}, err
}

// routeLetter returns a letter's queues, or false if it is beyond a limit.
func (e *Engine) routeLetter(l *letter, p *publication, to *address) ([]*liveQueue, bool) {
	vhost := l.from.vhost
	x, fits := vhost.exchanges[l.to.Exchange], len(p.Properties)+len(p.BCC) <= maxLetterPropertiesBytes
	if e.role != leader || !fits { // only home's primary knows that its bindings are current
		return nil, fits
	} else if x == nil && l.to.Exchange != "" {
		return nil, true
	}
	queues, err := e.routing.route(vhost, x, to)
	return queues, err == nil
}

// spreadChunks sees that each volume that the queues are on has p's chunks.
// Those on the volume that it comes from serve as they are.
func (e *Engine) spreadChunks(reader *store.Reader, from *volume, p *publication, queues []*liveQueue) error {
	for _, q := range queues {
		v := q.volume
		if p.chunks[v] != nil {
			continue
		}
		e.mu.Lock()
		p.chunks[v] = store.NewChunks()
		e.mu.Unlock()
		for piece, err := range reader.Pieces(from.Blocks, p.Chunks, p.BodyBytes) {
			if err != nil {
				return err
			}
			e.mu.Lock()
			e.appendChunk(v, p.chunks[v], piece)
			e.mu.Unlock()
			if err := v.Writer.Throttle(e.life); err != nil {
				return err
			}
		}
	}
	return nil
}

// moveLetter appends the new message and the removal of the old one, which on home
// are one group. Between the volumes no order is needed: whatever loses an
// entry on home loses all of scratch with it, and the enqueue comes first.
func (e *Engine) moveLetter(l *letter, p *publication, queues []*liveQueue, routed bool) {
	defer e.finishLetter(l)
	if slices.ContainsFunc(queues, func(q *liveQueue) bool { return q.away }) { // since it was routed
		queues = append(queues[:0], e.transitForLetter(l))
	}
	if l.refused != nil {
		e.deposit(p, queues)
		return
	}
	blocked := len(queues) == 0 || slices.ContainsFunc(queues, func(q *liveQueue) bool { return q.deleted || q.refuses(p) })
	if !routed || blocked && l.to.AtLeastOnce {
		e.park(l)
		return
	}
	if l.retried {
		l.from.unpark(l)
	}
	e.atomically(func() {
		e.deposit(p, queues)
		l.from.remove(l.item.Seq)
		e.appendOutcomes(l.from)
	})
}

package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

const (
	// A connection is not read while it, or while all together, have so much on the way to other engines.
	maxSessionRemoteBytes = 8 << 20
	maxRemoteBytes        = 128 << 20
)

// remotePublish is a message on its way to other engines. It is sent until each has answered, and
// is numbered so that none takes it twice.
type remotePublish struct {
	store.Message
	vhost  string
	stream store.StreamID
	// unanswered counts its lane entries that have had no answer.
	unanswered int
	refused    bool
	// waived is where home's log ended when one of its queues was found deleted. That counts only once it commits.
	waived replicate.Mark

	// A client's publish has a session, and each of its queues gives it a number.
	session *Session
	cost    int
	// injection is that of its channel, if any.
	injection *injection
	// Its chunks are in from, once that has reached readable.
	from     *volume
	readable replicate.Mark
	release  func()

	// Any other has its number from its place in transit.
	number, floor         uint64
	insistent, secondHand bool
}

// remoteState is what a front has under way for a queue.
type remoteState struct {
	// posted is the last number given to a client's publish. All up to floor have been answered.
	posted, floor uint64
	pending       int
	taps          map[*tap]struct{}
}

// remoteWork is what a session has under way to other engines.
type remoteWork struct {
	remotePublishes, remoteBytes int
	// detour is a queue of this engine that it has had to reach through a lane.
	detour  *liveQueue
	spooled bool // since it was last held back
	// unsynced are the taps whose hosts may not have acted on all that it has sent.
	unsynced map[*tap]struct{}
	// requeuedAway is set if that may include a requeue, which no publish should overtake.
	requeuedAway bool
}

// spools reports whether the channel's publishes go to the spool.
func (ch *channel) spools() bool {
	return ch.engine.spooling && ch.session.guest == nil && !ch.session.client.Monitor
}

// publishRemotely posts a client's message. With no queues, it is for the spool.
func (s *Session) publishRemotely(from *publication, queues []*liveQueue) *remotePublish {
	e := s.engine
	p := &remotePublish{Message: cloneMessage(&from.Message), vhost: s.vhost.name, stream: store.StreamID(e.self.Life), session: s, secondHand: from.secondHand, injection: from.injection}
	for v, chunks := range from.chunks { // any copy will do
		p.from, p.Chunks, p.readable = v, *chunks, replicate.Mark{Block: slices.Max(chunks.Blocks)}
	}
	if p.cost = from.cost(); p.from != nil {
		p.cost, p.release = p.cost+int(p.BodyBytes), p.from.hold(p.Chunks.Oldest())
	}
	s.behind, s.remotePublishes, s.remoteBytes, e.remoteBytes = true, s.remotePublishes+1, s.remoteBytes+p.cost, e.remoteBytes+p.cost
	for _, q := range queues {
		if !q.away {
			s.detour = q
		}
	}
	if e.resite(); len(queues) == 0 { // what was on its way goes there first
		s.spooled = true
		e.laneTo(e.spoolSite()).add(p)
	}
	e.postToLanes(p, queues)
	return p
}

// cloneMessage makes one allocation.
func cloneMessage(m *store.Message) store.Message {
	c := *m
	all := slices.Concat(m.Exchange, m.RoutingKey, m.Properties, m.BCC, m.Body)
	for _, field := range [...]*[]byte{&c.Exchange, &c.RoutingKey, &c.Properties, &c.BCC, &c.Body} {
		n := len(*field)
		*field, all = all[:n:n], all[n:]
	}
	return c
}

func (e *Engine) postToLanes(p *remotePublish, queues []*liveQueue) {
	p.unanswered++ // so that it is not finished half way
	e.resite()
	for _, q := range queues {
		to := laneTarget{queue: q, number: p.number}
		if p.session != nil {
			// The spool may pass a deleted queue's publishes to the next of its name, whose own must have higher numbers.
			q.remote.posted = cmp.Or(q.remote.posted, e.numbersGiven) + 1
			e.numbersGiven++
			q.remote.pending++
			to.number = q.remote.posted
		}
		e.addToLane(p, to)
	}
	e.noteAnswer(p)
}

// addToLane puts a publish in the lane that now leads to a queue.
func (e *Engine) addToLane(p *remotePublish, to laneTarget) {
	site, hopeless := e.siteFor(p, to.queue)
	if !hopeless {
		e.laneTo(site).add(p, to)
		return
	}
	p.waived = e.home.appended
	if p.refused = p.refused || p.injection != nil || !to.queue.deleted && !to.queue.forReplies; p.session != nil {
		to.queue.remote.pending--
	}
}

// siteFor finds a client's publish hopeless once its queue is down. One in transit waits for as long as that takes.
func (e *Engine) siteFor(p *remotePublish, q *liveQueue) (site peer.Site, hopeless bool) {
	if p.session != nil && e.spooling && !q.forReplies && !q.deleted {
		return e.spoolSite(), p.injection != nil
	}
	site, down := e.siteOf(q)
	return site, q.deleted || down && (p.session != nil || q.forReplies)
}

// noteAnswer is for one of a remote publish's lane entries.
func (e *Engine) noteAnswer(p *remotePublish) {
	if p.unanswered--; p.unanswered > 0 || p.session == nil {
		return
	}
	s := p.session
	s.remotePublishes, s.remoteBytes, e.remoteBytes = s.remotePublishes-1, s.remoteBytes-p.cost, e.remoteBytes-p.cost
	if p.injection != nil && p.refused {
		p.injection.refused = true
	}
	if p.release != nil {
		p.release()
	}
}

// awaitLanes holds a publisher back. It also lets a lane to a queue that is here
// run empty, and a spool that is no longer needed, which steady publishers would not.
func (s *Session) awaitLanes(ctx context.Context) {
	e, detour, spooled := s.engine, s.detour, s.spooled
	s.detour, s.spooled = nil, false
	s.status.throttled.Store(true)
	defer s.status.throttled.Store(false)
	_ = e.await(ctx, func() bool {
		crowded := s.remoteBytes > maxSessionRemoteBytes || s.remotePublishes > 0 && e.remoteBytes > maxRemoteBytes
		detoured := detour != nil && !detour.away && detour.remote.pending > 0
		healing := spooled && e.spooling && !e.view.Isolated
		return e.phase != serving || !crowded && !detoured && !healing
	})
}

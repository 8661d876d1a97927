package engine

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/wire"
)

const (
	// laneIdleness is how long a lane is kept with nothing to carry.
	laneIdleness = 30 * time.Second
	// laneBatchBytes is how much is gathered before it is written.
	laneBatchBytes = 256 << 10
)

// lanes is the part of a front that publishes to other engines.
type lanes struct {
	bySite map[peer.Site]*lane
	// lanesInDoubt is set if an entry may be in the wrong one.
	lanesInDoubt bool
	remoteBytes  int
	// numbersGiven is no less than any number of a client's publish.
	numbersGiven uint64
	// spooled counts the entries that were ever for the spool.
	spooled     uint64
	spoolWanted broadcast
}

// lane carries publishes to one site, in order. When its stream breaks, it starts
// again with the first that is unanswered. So each queue's stay in order too.
type lane struct {
	engine  *Engine
	site    peer.Site
	life    context.Context
	end     context.CancelFunc
	wake    chan struct{}
	entries []laneEntry
	// The first sent are on the present stream, which has had answers to so many before them.
	sent     int
	answered uint64
}

// laneEntry is a remote publish, and those of its queues that one publish names.
type laneEntry struct {
	*remotePublish
	to []laneTarget
}

type laneTarget struct {
	queue  *liveQueue
	number uint64
}

func (e *Engine) laneTo(site peer.Site) *lane {
	if l := e.bySite[site]; l != nil {
		return l
	}
	l := &lane{engine: e, site: site, wake: make(chan struct{}, 1)}
	l.life, l.end = context.WithCancel(e.life)
	if e.bySite == nil {
		e.bySite = map[peer.Site]*lane{}
	}
	if e.bySite[site] = l; !site.Vacant() && e.phase != stopped {
		e.pumps.Go(l.run)
	}
	return l
}

func (l *lane) add(p *remotePublish, to ...laneTarget) {
	if l.site.Spool {
		l.engine.spooled++
		l.engine.spoolNeeded = true
		l.engine.spoolWanted.notify()
	}
	if n := len(l.entries); n > l.sent && l.entries[n-1].remotePublish == p && len(l.entries[n-1].to) < peer.MaxTargets {
		l.entries[n-1].to = append(l.entries[n-1].to, to...)
		return
	}
	p.unanswered++
	l.entries = append(l.entries, laneEntry{p, slices.Clone(to)})
	wakeUp(l.wake)
}

// redirectLanes closes each lane that has an entry for a queue that it no longer leads to, and sends all its entries anew.
// The spool's is left alone, since what goes there unrouted has no number, and would be taken twice.
func (e *Engine) redirectLanes() {
	var stranded []laneEntry
	for _, l := range e.bySite {
		if !l.site.Spool && slices.ContainsFunc(l.entries, l.isMisdirected) {
			stranded = append(stranded, l.close()...)
		}
	}
	for _, s := range stranded {
		if len(s.to) == 0 {
			e.laneTo(e.spoolSite()).add(s.remotePublish)
		}
		for _, to := range s.to {
			e.addToLane(s.remotePublish, to)
		}
		e.noteAnswer(s.remotePublish)
	}
	for _, s := range stranded {
		if s.unanswered == 0 && s.session != nil {
			s.session.Outbox.release()
		}
	}
}

func (l *lane) isMisdirected(s laneEntry) bool {
	return slices.ContainsFunc(s.to, func(to laneTarget) bool {
		site, hopeless := l.engine.siteFor(s.remotePublish, to.queue)
		return hopeless || site != l.site
	})
}

func (l *lane) close() (unanswered []laneEntry) {
	l.end()
	delete(l.engine.bySite, l.site)
	unanswered, l.entries, l.sent = l.entries, nil, 0
	return unanswered
}

func (l *lane) run() {
	for try := 0; peer.Pause(l.life, try); try++ {
		l.carry()
		if l.rewind() {
			try = 0
		}
	}
}

// rewind follows the end of a stream, and reports whether that was of any use.
func (l *lane) rewind() (worked bool) {
	e := l.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	worked, l.sent, l.answered = l.answered > 0, 0, 0
	// Nothing says when the engine behind a direct reply-to has gone, and its client has gone with it.
	l.entries = slices.DeleteFunc(l.entries, func(s laneEntry) bool {
		futile := len(s.to) > 0 && !slices.ContainsFunc(s.to, func(to laneTarget) bool { return !to.queue.forReplies })
		if futile {
			e.noteAnswer(s.remotePublish)
		}
		return futile
	})
	if len(l.entries) == 0 && l.life.Err() == nil {
		l.close()
	}
	e.releaseGated()
	return worked
}

// carry lasts for one stream.
func (l *lane) carry() {
	e := l.engine
	ctx, hangUp := context.WithCancel(l.life)
	defer hangUp()
	conn, err := e.node.Dial.Open(ctx, e.greeting(peer.Publish, l.site))
	if err != nil {
		return
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		if errors.Is((&laneWriter{lane: l, conn: conn}).run(ctx), errIdle) {
			hangUp()
		}
	}()
	l.readAnswers(conn)
	hangUp()
	<-written
}

func (l *lane) readAnswers(conn net.Conn) {
	var decoder wire.Decoder
	for frames, open := wire.NewReader(conn, peer.MaxFrameBytes), true; open; {
		frame, err := frames.Next()
		if err != nil {
			return
		}
		switch m, _ := decoder.Method(frame.Payload); m := m.(type) {
		case *wire.BasicAck:
			open = l.settle(m.DeliveryTag, false)
		case *wire.BasicNack:
			open = l.settle(m.DeliveryTag, true)
		default:
			return
		}
	}
}

// settle takes the answer to all up to an entry. A refusal is for that one alone.
func (l *lane) settle(through uint64, refused bool) bool {
	e := l.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if through <= l.answered || through-l.answered > uint64(l.sent) {
		return false
	}
	done := l.entries[:through-l.answered]
	l.entries, l.sent, l.answered = l.entries[len(done):], l.sent-len(done), through
	if refused {
		done[len(done)-1].refused = true
	}
	for _, s := range done {
		for _, to := range s.to {
			if r := &to.queue.remote; s.session != nil {
				r.floor, r.pending = to.number, r.pending-1
			}
		}
		e.noteAnswer(s.remotePublish)
	}
	clear(done)
	e.releaseGated()
	return true
}

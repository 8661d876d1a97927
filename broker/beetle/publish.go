package beetle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// Publish returns how many servers have confirmed the message: 1, or for a
// redundant message 2 if two could be had. It fails only if none has.
//
// After an error the message may have been enqueued all the same. To send it
// again, make it redundant and set its ID and Expires from the first try on.
func (c *Client) Publish(ctx context.Context, m Message) (copies int, err error) {
	now := time.Now()
	if err := errors.Join(ctx.Err(), m.check(now)); err != nil {
		return 0, err
	}
	e, maybeSent := m.encode(now), false
	for c.life.Err() == nil {
		p := publication{envelope: e, wanted: 1, maybeSent: maybeSent}
		if m.Redundant {
			// A plain message gets no such haste, since its second copy would be handled too.
			p.wanted, p.patience = 2, c.cfg.Patience
		}
		p.live, p.dead = c.orderServers(p.wanted)
		p.sole = len(p.live) == 1
		p.finished = make(chan *sending, len(p.live)+len(p.dead))
		p.run(ctx)
		if p.copies > 0 {
			return p.copies, nil
		}
		if err := errors.Join(p.failures...); ctx.Err() != nil || !errors.Is(err, errRetired) {
			return 0, fmt.Errorf("no server has confirmed the message: %w", err)
		}
		maybeSent = p.maybeSent
	}
	return 0, ErrClosed
}

// orderServers orders the servers for one message: the prompt ones in rotation, then
// the slow ones, and apart from those the dead, the longest dead first.
func (c *Client) orderServers(wanted int) (live, dead []*server) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var slow []*server
	deaths := make(map[*server]time.Time)
	for _, s := range c.servers[:c.publishable] {
		switch since := s.deadSince(); {
		case !since.IsZero():
			dead, deaths[s] = append(dead, s), since
		case s.overdue.Load() > 0:
			slow = append(slow, s)
		default:
			live = append(live, s)
		}
	}
	slices.SortFunc(dead, func(a, b *server) int { return deaths[a].Compare(deaths[b]) })
	first := c.rotation % max(len(live), 1)
	c.rotation = first + wanted
	return slices.Concat(live[first:], live[:first], slow), dead
}

// publication is one message on its way to enough servers.
type publication struct {
	envelope
	wanted int
	// patience is 0 to wait for each server until its time-out.
	patience time.Duration
	// live and dead have not been tried yet.
	live, dead []*server
	// sole is set while there is but one server to try, and maybeSent once a copy may have arrived unconfirmed.
	sole, maybeSent bool

	// awaited and overdue are the sends that have not finished.
	awaited  []*sending
	overdue  int
	finished chan *sending
	copies   int
	failures []error
}

// sending is one copy on its way. It goes on after its publication has returned.
type sending struct {
	to  *server
	err error
	// claimed is set by what comes first: its end, or its being counted in the server's overdue.
	claimed atomic.Bool
}

func (p *publication) run(ctx context.Context) {
	var impatience <-chan time.Time
	for p.copies < p.wanted {
		if p.startMore() && p.patience > 0 {
			impatience = time.After(p.patience)
		}
		if len(p.awaited) == 0 && (p.copies > 0 || p.overdue == 0) {
			return
		}
		select {
		case s := <-p.finished:
			p.count(s)
		case <-impatience:
			p.stopAwaiting()
		case <-ctx.Done():
			p.failures = append(p.failures, ctx.Err())
			return
		}
	}
}

func (p *publication) startMore() (started bool) {
	if len(p.live) == 0 && p.copies+len(p.awaited) == 0 {
		p.live, p.dead, p.sole = p.dead, nil, len(p.dead) == 1
	}
	for len(p.live) > 0 && p.copies+len(p.awaited) < p.wanted {
		s := &sending{to: p.live[0]}
		p.live, p.awaited, started = p.live[1:], append(p.awaited, s), true
		e, finished := p.nextCopy(), p.finished
		finish := func(err error) {
			if s.err = err; s.claimed.Swap(true) {
				s.to.overdue.Add(-1)
			}
			finished <- s
		}
		if !s.to.start(func() { finish(s.to.send(e)) }) {
			finish(errRetired)
		}
	}
	return started
}

func (p *publication) nextCopy() envelope {
	switch {
	case p.maybeSent:
		return p.as(copySpare)
	case p.sole:
		return p.as(copySole)
	}
	return p.envelope
}

func (p *publication) count(s *sending) {
	if i := slices.Index(p.awaited, s); i >= 0 {
		p.awaited = slices.Delete(p.awaited, i, i+1)
	} else {
		p.overdue--
	}
	if s.err != nil {
		p.maybeSent = p.maybeSent || !isRefusal(s.err)
		p.failures = append(p.failures, fmt.Errorf("%s: %w", s.to.name, s.err))
		return
	}
	p.copies++
}

func (p *publication) stopAwaiting() {
	p.maybeSent = true
	for _, s := range p.awaited {
		if !s.claimed.Swap(true) {
			s.to.overdue.Add(1)
		}
	}
	p.awaited, p.overdue = nil, p.overdue+len(p.awaited)
}

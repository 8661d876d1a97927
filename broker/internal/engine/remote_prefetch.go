package engine

import "github.com/warrenmq/warren/broker/internal/wire"

// This file keeps a prefetch limit that a channel's consumers share exact, although
// their queues are on several engines. The host of each says when it has a message, and
// the front then grants it what is left of the limit, for one dispatch.
//
// In a guest's basic.qos, Global asks for this, and a PrefetchSize is a grant.

// prefetchMeter is the host's side, in its guest.
type prefetchMeter struct {
	metered, asking bool
	granted         int
}

func (ch *channel) guestQos(m *wire.BasicQos) {
	g, e := ch.session.guest, ch.engine
	g.metered, ch.prefetch = m.Global, int(m.PrefetchCount)
	for _, c := range ch.consumers.members {
		if !c.noAck {
			c.credit.limit = ch.prefetch
		}
	}
	if m.PrefetchSize > 0 {
		g.granted = int(m.PrefetchSize)
		e.offer(&ch.consumers)
		e.flush()
		g.granted, g.asking = 0, false
	}
	ch.reply(&wire.BasicQosOk{}, ticket{})
	e.offer(&ch.consumers)
}

// spend reports whether a consumer that has room may be given the next message.
func (c *consumer) spend() bool {
	switch g := c.channel.session.guest; {
	case g == nil || !g.metered:
		return true
	case g.granted > 0:
		g.granted--
		return true
	case !g.asking:
		g.asking = true
		c.channel.reply(&wire.ChannelFlow{Active: true}, ticket{})
	}
	return false
}

// prefetchGrant is a front's side.
type prefetchGrant struct {
	// wanted is set if the host has asked. amount is held of the shared limit until the tap has had so many replies.
	wanted  bool
	amount  int
	replies uint64
	// told is the last limit that the host was given.
	told *wire.BasicQos
}

func (s *subscription) limit() wire.BasicQos {
	own, shared := s.credit.limit, s.channel.shared.limit
	switch {
	case s.noAck || shared == 0:
	case len(s.channel.consumers.members) > 1, s.channel.shared.held-s.tap.grant.amount > s.credit.held: // a cancelled one's count too
		return wire.BasicQos{PrefetchCount: uint16(own), Global: true}
	case own == 0 || shared < own:
		own = shared
	}
	return wire.BasicQos{PrefetchCount: uint16(own)}
}

// passOnPrefetch follows a change to the channel's limits, or to the number of its consumers.
func (ch *channel) passOnPrefetch() {
	for _, c := range ch.consumers.members {
		if c.subscription != nil {
			c.subscription.passOnPrefetch()
		}
	}
}

func (s *subscription) passOnPrefetch() {
	if limit, g := s.limit(), &s.tap.grant; g.told == nil || *g.told != limit {
		g.told = &limit
		s.tap.request(g.told)
	}
}

func (s *subscription) offerGrant() {
	t, limit := s.tap, s.limit()
	if !t.grant.wanted || t.grant.amount > 0 || len(s.arrivals) > 0 || s.room() == 0 || t.closed || s.ended {
		return
	}
	s.passOnPrefetch() // the grant sets the limit too
	limit.PrefetchSize = uint32(s.room())
	t.request(&limit)
	t.grant.wanted, t.grant.amount, t.grant.replies = false, s.room(), t.requests
	s.channel.shared.held += t.grant.amount
}

// endGrant lets what has come take the place of the grant, before another consumer can.
func (t *tap) endGrant() {
	if t.grant.amount == 0 || t.replies < t.grant.replies && !t.closed {
		return
	}
	s, e := t.subscription, t.engine
	s.channel.shared.held -= t.grant.amount
	if t.grant.amount = 0; !t.closed && e.phase == serving {
		s.relayArrivals()
	}
	if !s.channel.shared.spent() {
		e.offer(&s.channel.consumers)
	}
}

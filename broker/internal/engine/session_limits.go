package engine

import (
	"context"
	"math"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// This file holds clients to the limits of their virtual hosts and users. A newcomer is listed
// before the other nodes are asked, so of two that race for the last place, at most one gets it.

// Usage is what counts against the limits of a virtual host and a user.
type Usage struct{ VhostConnections, UserConnections, UserChannels int }

// UsageQuestion is for every node but the one that asks.
type UsageQuestion struct {
	store.Grantee
	Asker string
}

func (u *Usage) add(more Usage) {
	u.VhostConnections += more.VhostConnections
	u.UserConnections += more.UserConnections
	u.UserChannels += more.UserChannels
}

func (e *Engine) limitOf(holder store.Grantee, name string) int {
	if limit, set := e.catalog.Limits[holder][name]; set && limit >= 0 {
		return limit
	}
	return math.MaxInt
}

// isClient reports whether the session is one that operators see.
func (s *Session) isClient() bool { return s.guest == nil && !s.client.Monitor && !s.isAdmin }

// counts reports whether it is that, and not on its way out.
func (s *Session) counts() bool { return s.isClient() && !s.status.evicted && !s.status.left }

func (e *Engine) usage(g store.Grantee) (u Usage) {
	for s := range e.sessions {
		if !s.counts() {
			continue
		}
		if s.client.Vhost == g.Vhost {
			u.VhostConnections++
		}
		if s.client.User == g.User {
			u.UserConnections++
			u.UserChannels += len(s.channels)
		}
	}
	return u
}

// checkConnections follows the listing of a session.
func (s *Session) checkConnections(ctx context.Context) *wire.Exception {
	user, vhost := s.client.User, s.client.Vhost
	ofVhost, ofUser := s.engine.limitOf(store.Grantee{Vhost: vhost}, admin.MaxConnections), s.engine.limitOf(store.Grantee{User: user}, admin.MaxConnections)
	if min(ofVhost, ofUser) == math.MaxInt {
		return nil
	}
	return s.checkUsage(ctx, func(u Usage) *wire.Exception {
		switch {
		case u.VhostConnections > ofVhost:
			return wire.Errorf(wire.NotAllowed, "access to vhost '%s' refused for user '%s': connection limit (%d) is reached", vhost, user, ofVhost)
		case u.UserConnections > ofUser:
			return wire.Errorf(wire.NotAllowed, "connection refused for user '%s': user connection limit (%d) is reached", user, ofUser)
		}
		return nil
	})
}

// checkChannels follows the listing of a channel.
func (s *Session) checkChannels(ctx context.Context) *wire.Exception {
	limit := s.engine.limitOf(store.Grantee{User: s.client.User}, admin.MaxChannels)
	if limit == math.MaxInt {
		return nil
	}
	return s.checkUsage(ctx, func(u Usage) *wire.Exception {
		if u.UserChannels > limit {
			return wire.Errorf(wire.NotAllowed, "number of channels opened for user '%s' has reached the maximum allowed user limit of (%d)", s.client.User, limit)
		}
		return nil
	})
}

// checkUsage lets go of the lock if it must ask other nodes. A minority goes by its own clients.
func (s *Session) checkUsage(ctx context.Context, judge func(Usage) *wire.Exception) *wire.Exception {
	e := s.engine
	used := e.usage(s.grantee())
	if refusal := judge(used); refusal != nil || !e.shares || e.view.Isolated {
		return refusal
	}
	elsewhere, err := callHome[Usage](ctx, e, "Usage", UsageQuestion{s.grantee(), e.self.Node})
	if err != nil {
		return interruption(err)
	}
	used.add(elsewhere)
	return judge(used)
}

// Usage adds up that of the nodes which answer.
func (a *homeService) Usage(q UsageQuestion, total *Usage) error {
	for _, u := range askNodes[Usage](a.open, a.engine, "Usage", q) {
		total.add(u)
	}
	return a.open.Err()
}

// Usage is this node's.
func (r nodeService) Usage(q UsageQuestion, u *Usage) error {
	e := r.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if q.Asker != e.self.Node {
		*u = e.usage(q.Grantee)
	}
	return nil
}

package agent

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/session"
)

// This file spreads the page's logouts to every node and disk. They need no active and no quorum.

// logoutsRoute takes a peer's, and answers with all that this node knows.
const (
	logoutsRoute    = "/api/warren/logouts"
	maxLogoutsBytes = 16 << 20
)

type logouts struct {
	mu  sync.Mutex
	all session.Logouts
}

func (l *logouts) add(_ context.Context, more session.Logouts) (session.Logouts, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = l.all.Merge(time.Now(), more)
	return l.all, nil
}

func (l *logouts) current() session.Logouts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.all
}

func (g *gateNode) LoggedOut(token session.Token) bool { return g.logouts.current().Ended(token) }

func (g *gateNode) LogOut(ctx context.Context, token session.Token) {
	_, _ = g.logouts.add(ctx, session.Logout(token))
	g.shareLogouts(ctx, g.peerNames())
}

// shareLogouts returns what each peer that answered now has.
func (g *gateNode) shareLogouts(ctx context.Context, peers []string) map[string]session.Logouts {
	answers, _ := askPeers[session.Logouts](ctx, g.agent, peers, http.MethodPut, logoutsRoute, g.logouts.current())
	for _, theirs := range answers {
		_, _ = g.logouts.add(ctx, theirs)
	}
	return answers
}

func (g *gateNode) recallLogouts() {
	kept, err := g.dir.Logouts()
	if err != nil {
		g.Log.Warn("doing without this disk's list of logouts, which the other nodes will supply", "error", err)
	}
	g.logouts.all = kept
}

// keepLogouts stores them, and compares them with each peer that is new or may lack some.
func (g *gateNode) keepLogouts(ctx context.Context) {
	same := func(a, b session.Logouts) bool { return maps.EqualFunc(a, b, slices.Equal) }
	kept, shared := g.logouts.current(), map[string]session.Logouts{}
	every(ctx, housekeepingInterval, func() {
		g.openAccounts() // to remember them
		all, _ := g.logouts.add(ctx, nil)
		var behind []string
		for _, peer := range g.mesh.Peers() {
			if theirs, known := shared[peer.Name]; peer.Contact != gossip.Heard {
				delete(shared, peer.Name)
			} else if !known || !same(all, theirs.Merge(time.Now(), nil)) {
				behind = append(behind, peer.Name)
			}
		}
		if behind != nil {
			maps.Copy(shared, g.shareLogouts(ctx, behind))
		}
		if !same(all, kept) && g.dir.KeepLogouts(all) == nil {
			kept = all
		}
	})
}

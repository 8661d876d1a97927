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

func (r *reception) LoggedOut(token session.Token) bool { return r.logouts.current().Ended(token) }

func (r *reception) LogOut(ctx context.Context, token session.Token) {
	_, _ = r.logouts.add(ctx, session.Logout(token))
	r.shareLogouts(ctx, r.peerNames())
}

// shareLogouts returns what each peer that answered now has.
func (r *reception) shareLogouts(ctx context.Context, peers []string) map[string]session.Logouts {
	answers, _ := askEach[session.Logouts](ctx, r.agent, peers, http.MethodPut, logoutsRoute, r.logouts.current())
	for _, theirs := range answers {
		_, _ = r.logouts.add(ctx, theirs)
	}
	return answers
}

func (r *reception) recallLogouts() {
	kept, err := r.dir.Logouts()
	if err != nil {
		r.Log.Warn("doing without this disk's list of logouts, which the other nodes will supply", "error", err)
	}
	r.logouts.all = kept
}

// keepLogouts stores them, and compares them with each peer that is new or may lack some.
func (r *reception) keepLogouts(ctx context.Context) {
	same := func(a, b session.Logouts) bool { return maps.EqualFunc(a, b, slices.Equal) }
	kept, shared := r.logouts.current(), map[string]session.Logouts{}
	every(ctx, stewardInterval, func() {
		r.openAccounts() // to remember them
		all, _ := r.logouts.add(ctx, nil)
		var behind []string
		for _, peer := range r.mesh.Peers() {
			if theirs, known := shared[peer.Name]; peer.Contact != gossip.Heard {
				delete(shared, peer.Name)
			} else if !known || !same(all, theirs.Merge(time.Now(), nil)) {
				behind = append(behind, peer.Name)
			}
		}
		if behind != nil {
			maps.Copy(shared, r.shareLogouts(ctx, behind))
		}
		if !same(all, kept) && r.dir.KeepLogouts(all) == nil {
			kept = all
		}
	})
}

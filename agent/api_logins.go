package agent

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/throttle"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

// This file finds the account that a login on the HTTP ports is checked against.

const (
	// accountRoute is where a peer asks for one.
	accountRoute      = "/api/warren/account"
	maxCachedAccounts = 256
)

// gateNode is the agent as its gate sees it.
type gateNode struct {
	*agent
	logouts logouts
	auditing

	cacheMu sync.Mutex
	cache   accountCache
}

func (a *agent) openGate() {
	a.gateNode = &gateNode{agent: a}
	a.gate = gate.New(a.gateNode, throttle.New())
}

func (g *gateNode) Epoch() uint64 { return g.current().report.Claims }

// accountCache lets operators see the status of a node that has no open copy and nobody to ask,
// as when its disk has failed, or the active of a shared disk has died.
type accountCache struct {
	cluster string
	// lastCopy outlasts its broker, and fromPeers is what peers have answered since.
	lastCopy  *broker.Accounts
	fromPeers map[string]admin.Account
}

type accountAnswer struct {
	Account admin.Account `json:"account"`
	Current bool          `json:"current"`
}

// withCache forgets all that is of another cluster before it calls use.
func (g *gateNode) withCache(use func(*accountCache)) {
	cluster := clusterOf(g.current().report.Charter)
	g.cacheMu.Lock()
	defer g.cacheMu.Unlock()
	if g.cache.fromPeers == nil || g.cache.cluster != cluster {
		g.cache = accountCache{cluster: cluster, fromPeers: map[string]admin.Account{}}
	}
	use(&g.cache)
}

// openAccounts is nil unless the node has a copy that follows the volume.
func (g *gateNode) openAccounts() (accounts *broker.Accounts) {
	if b := g.openBroker.Load(); b != nil {
		accounts = b.Accounts()
	}
	if accounts != nil {
		g.withCache(func(m *accountCache) { m.lastCopy = accounts; clear(m.fromPeers) })
	}
	return accounts
}

func (g *gateNode) Account(user string) (admin.Account, bool) {
	if accounts := g.openAccounts(); accounts != nil {
		return accounts.Find(user), true
	}
	return admin.Account{}, false
}

// ownAccount is current on a node that has every commit, and a majority that would have told it otherwise.
func (g *gateNode) ownAccount(_ context.Context, user string) (accountAnswer, error) {
	account, known := g.Account(user)
	if view := g.view(); known {
		return accountAnswer{account, view.HasQuorum() && view.Self.Record.InSync.Has(view.Self.Member)}, nil
	}
	g.withCache(func(m *accountCache) {
		if account, known = m.fromPeers[user]; !known && m.lastCopy != nil {
			account, known = m.lastCopy.Find(user), true
		}
	})
	if !known {
		return accountAnswer{}, fmt.Errorf("%s cannot check this login: it has no copy of the users, and is in touch with no node that has; try another node, or agentctl on this one", g.cfg.Node)
	}
	return accountAnswer{Account: account}, nil
}

// cachePeerAnswer keeps no name that has never been a user's, so strangers cannot crowd others out.
func (g *gateNode) cachePeerAnswer(user string, account admin.Account) {
	g.withCache(func(m *accountCache) {
		_, heard := m.fromPeers[user]
		if !heard && account.Name == "" && (m.lastCopy == nil || m.lastCopy.Find(user).Name == "") {
			return
		}
		if !heard && len(m.fromPeers) >= maxCachedAccounts {
			m.lastCopy = nil // which the peers' answers may have overruled
			clear(m.fromPeers)
		}
		m.fromPeers[user] = account
	})
}

// Inquire prefers the active's word, then this node's copy, then any peer's, and last what it remembers.
func (g *gateNode) Inquire(ctx context.Context, user string) (admin.Account, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, g.cfg.Timeouts.Lease)
	defer cancel()
	view := g.view()
	var others []string
	if active, found := view.Active(); found && active.Member != view.Self.Member {
		others = append(others, active.Member.Node)
	}
	if g.openAccounts() == nil {
		for _, peer := range view.Peers {
			if peer.Contact == gossip.Heard && !slices.Contains(others, peer.Name) {
				others = append(others, peer.Name)
			}
		}
	}
	for _, node := range others {
		var theirs accountAnswer
		if g.askPeer(ctx, node, http.MethodPost, accountRoute, user, &theirs) == nil {
			g.cachePeerAnswer(user, theirs.Account)
			return theirs.Account, theirs.Current, nil
		}
	}
	own, err := g.ownAccount(ctx, user)
	return own.Account, own.Current, err
}

func (g *gateNode) SessionKeys() [][]byte { return g.keys.Load().Secrets("sessions") }

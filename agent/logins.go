package agent

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

// This file finds the account that a login on the HTTP ports is checked against.

const (
	// accountRoute is where a peer asks for one.
	accountRoute = "/api/warren/account"
	maxHearsay   = 256
)

// reception is the agent as its gate sees it.
type reception struct {
	*agent
	logouts logouts
	auditing

	memoryMu sync.Mutex
	memory   accountMemory
}

// accountMemory lets operators see the status of a node that has no open copy and nobody to ask,
// as when its disk has failed, or the active of a shared disk has died.
type accountMemory struct {
	cluster string
	// lastCopy outlasts its broker, and hearsay is what peers have answered since.
	lastCopy *broker.Accounts
	hearsay  map[string]admin.Account
}

type accountAnswer struct {
	Account admin.Account `json:"account"`
	Current bool          `json:"current"`
}

// remember forgets all that is of another cluster before it calls use.
func (r *reception) remember(use func(*accountMemory)) {
	cluster := clusterOf(r.current().report.Charter)
	r.memoryMu.Lock()
	defer r.memoryMu.Unlock()
	if r.memory.hearsay == nil || r.memory.cluster != cluster {
		r.memory = accountMemory{cluster: cluster, hearsay: map[string]admin.Account{}}
	}
	use(&r.memory)
}

// openAccounts is nil unless the node has a copy that follows the volume.
func (r *reception) openAccounts() (accounts *broker.Accounts) {
	if b := r.openBroker.Load(); b != nil {
		accounts = b.Accounts()
	}
	if accounts != nil {
		r.remember(func(m *accountMemory) { m.lastCopy = accounts; clear(m.hearsay) })
	}
	return accounts
}

func (r *reception) Account(user string) (admin.Account, bool) {
	if accounts := r.openAccounts(); accounts != nil {
		return accounts.Find(user), true
	}
	return admin.Account{}, false
}

// ownAccount is current on a node that has every commit, and a majority that would have told it otherwise.
func (r *reception) ownAccount(_ context.Context, user string) (accountAnswer, error) {
	account, known := r.Account(user)
	if view := r.view(); known {
		return accountAnswer{account, view.HasQuorum() && view.Self.Record.InSync.Has(view.Self.Member)}, nil
	}
	r.remember(func(m *accountMemory) {
		if account, known = m.hearsay[user]; !known && m.lastCopy != nil {
			account, known = m.lastCopy.Find(user), true
		}
	})
	if !known {
		return accountAnswer{}, fmt.Errorf("%s cannot check this login: it has no copy of the users, and is in touch with no node that has; try another node, or agentctl on this one", r.cfg.Node)
	}
	return accountAnswer{Account: account}, nil
}

// noteHearsay keeps no name that has never been a user's, so strangers cannot crowd others out.
func (r *reception) noteHearsay(user string, account admin.Account) {
	r.remember(func(m *accountMemory) {
		_, heard := m.hearsay[user]
		if !heard && account.Name == "" && (m.lastCopy == nil || m.lastCopy.Find(user).Name == "") {
			return
		}
		if !heard && len(m.hearsay) >= maxHearsay {
			m.lastCopy = nil // which the hearsay may have overruled
			clear(m.hearsay)
		}
		m.hearsay[user] = account
	})
}

// Inquire prefers the active's word, then this node's copy, then any peer's, and last what it remembers.
func (r *reception) Inquire(ctx context.Context, user string) (admin.Account, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeouts.Lease)
	defer cancel()
	view := r.view()
	var others []string
	if active, found := view.Active(); found && active.Member != view.Self.Member {
		others = append(others, active.Member.Node)
	}
	if r.openAccounts() == nil {
		for _, peer := range view.Peers {
			if peer.Contact == gossip.Heard && !slices.Contains(others, peer.Name) {
				others = append(others, peer.Name)
			}
		}
	}
	for _, node := range others {
		var theirs accountAnswer
		if r.ask(ctx, node, http.MethodPost, accountRoute, user, &theirs) == nil {
			r.noteHearsay(user, theirs.Account)
			return theirs.Account, theirs.Current, nil
		}
	}
	own, err := r.ownAccount(ctx, user)
	return own.Account, own.Current, err
}

func (r *reception) SessionKeys() [][]byte { return r.keys.Load().Secrets("sessions") }

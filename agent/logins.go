package agent

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

// This file finds the account that a login on the HTTP ports is checked against.

// accountRoute is where a peer asks for one.
const accountRoute = "/api/warren/account"

// reception is the agent as its gate sees it.
type reception struct {
	*agent
	// accounts outlast the broker, so that a node whose disk has failed can still say so to an operator.
	accounts atomic.Pointer[heldAccounts]
	logouts  logouts
	auditing
}

type heldAccounts struct {
	cluster string
	*broker.Accounts
}

type accountAnswer struct {
	Account admin.Account `json:"account"`
	Current bool          `json:"current"`
}

// holdAccounts returns nil if the node has none of its present cluster.
func (r *reception) holdAccounts() *heldAccounts {
	cluster := clusterOf(r.current().report.Charter)
	if b := r.openBroker.Load(); b != nil && b.Accounts() != nil {
		held := &heldAccounts{cluster, b.Accounts()}
		r.accounts.Store(held)
		return held
	}
	if held := r.accounts.Load(); held != nil && held.cluster == cluster && !r.isWitness(r.cfg.Node) {
		return held
	}
	return nil
}

func (r *reception) Account(user string) (admin.Account, bool) {
	if held := r.holdAccounts(); held != nil {
		return held.Find(user), true
	}
	return admin.Account{}, false
}

// ownAccount is current on a node that has every commit, and a majority that would have told it otherwise.
func (r *reception) ownAccount(_ context.Context, user string) (accountAnswer, error) {
	account, held := r.Account(user)
	if !held {
		return accountAnswer{}, fmt.Errorf("%s cannot check a login: it has no copy of the users, and is in touch with no node that has; try another node, or agentctl on this one", r.cfg.Node)
	}
	view := r.view()
	open := r.openBroker.Load()
	return accountAnswer{account, view.HasQuorum() && view.Self.Record.InSync.Has(view.Self.Member) && open != nil && open.Accounts() != nil}, nil
}

// Inquire prefers the active's word, then this node's, and then any peer's.
func (r *reception) Inquire(ctx context.Context, user string) (admin.Account, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeouts.Lease)
	defer cancel()
	var theirs accountAnswer
	answers := func(node string) bool {
		return node != r.cfg.Node && r.ask(ctx, node, http.MethodPost, accountRoute, user, &theirs) == nil
	}
	view := r.view()
	if active, found := view.Active(); found && answers(active.Member.Node) {
		return theirs.Account, theirs.Current, nil
	}
	own, err := r.ownAccount(ctx, user)
	if err != nil {
		for _, peer := range view.Peers {
			if peer.Contact == gossip.Heard && answers(peer.Name) {
				return theirs.Account, theirs.Current, nil
			}
		}
	}
	return own.Account, own.Current, err
}

func (r *reception) SessionKeys() [][]byte { return r.keys.Load().Secrets("sessions") }

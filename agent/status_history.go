package agent

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/history"
)

// This file keeps the list of takeovers. The node that wins an epoch describes
// it, and the others fetch that afterwards, so the takeover waits for no disk.

const maxHistoryTextRunes = 500

// takeovers are those of one cluster. The list is never changed once it is shared.
type takeovers struct {
	Cluster string             `json:"cluster"`
	List    []control.Takeover `json:"list"`
}

// noteTakeover is given what kept the term from starting, if anything did.
func (t *term) noteTakeover(failure error) {
	t.events.Takeover(failure)
	charter := t.current().report.Charter
	takeover := t.outage.Describe(time.Now(), control.Takeover{
		Generation: charter.Generation.Number, Epoch: t.record.Epoch, To: t.cfg.Node, Reason: fmt.Sprintf("%.*s", maxHistoryTextRunes, t.reason),
	})
	if failure != nil {
		takeover.Failure = fmt.Sprintf("%.*s", maxHistoryTextRunes, failure)
	}
	t.addTakeovers(takeovers{Cluster: charter.Cluster, List: []control.Takeover{takeover}})
}

func (a *agent) ownTakeovers() takeovers { return a.addTakeovers(takeovers{}) }

// addTakeovers passes over those of another cluster, and returns all that the node knows.
func (a *agent) addTakeovers(more takeovers) takeovers {
	a.historyMu.Lock()
	defer a.historyMu.Unlock()
	if cluster := clusterOf(a.current().report.Charter); a.takeovers.Cluster != cluster {
		a.takeovers = takeovers{Cluster: cluster}
	}
	if more.Cluster == a.takeovers.Cluster {
		a.takeovers.List = history.Merge(a.takeovers.List, more.List)
	}
	return a.takeovers
}

// history adds what the peers in touch know to what this node does.
func (a *agent) history(ctx context.Context) control.History {
	answers, missed := askPeers[takeovers](ctx, a, a.peerNames(), http.MethodGet, control.HistoryRoute, nil)
	for _, theirs := range answers {
		a.addTakeovers(theirs)
	}
	return control.History{Takeovers: append([]control.Takeover{}, a.ownTakeovers().List...), Missed: missed}
}

// keepHistory fetches the peers' lists whenever another epoch is served, and stores what is new.
func (a *agent) keepHistory(ctx context.Context) {
	var kept takeovers
	var fetchedAt uint64
	tend := func() {
		if cluster := clusterOf(a.current().report.Charter); cluster != kept.Cluster {
			list, err := a.dir.History(cluster)
			if err != nil {
				a.Log.Warn("doing without this disk's list of takeovers", "error", err)
			}
			kept, fetchedAt = takeovers{Cluster: cluster, List: list}, 0
			a.addTakeovers(kept)
		}
		if active, served := a.view().Active(); served && active.Claims != fetchedAt && !slices.Contains(a.history(ctx).Missed, active.Member.Node) {
			fetchedAt = active.Claims
		}
		if all := a.ownTakeovers(); all.Cluster == kept.Cluster && !slices.Equal(all.List, kept.List) && a.dir.KeepHistory(all.Cluster, all.List) == nil {
			kept = all
		}
	}
	every(ctx, housekeepingInterval, tend)
	tend()
}

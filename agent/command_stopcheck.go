package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/membership"
	"github.com/warrenmq/warren/broker/admin"
)

// This file is agentctl safe_to_stop.

func (a *agent) routeStopCheck(t gate.Table, mayForward bool) {
	t.Read(control.StopCheckRoute, gate.Monitoring, func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), commandTimeout)
		defer cancel()
		check, err := a.checkStop(ctx, cmp.Or(r.URL.Query().Get("node"), a.cfg.Node), mayForward)
		answer(w, check, err)
	})
}

// checkStop leaves the answer to the active, which alone knows who is linked to it, and about the mirrored queues.
func (a *agent) checkStop(ctx context.Context, node string, mayForward bool) (check control.StopCheck, err error) {
	a.reportVolume()
	view := a.view()
	hazards, err := membership.StopHazards(view, node)
	if err != nil {
		return check, err
	}
	switch active, found := view.Active(); {
	case found && active.Member == view.Self.Member:
		hazards = append(hazards, a.mirroringHazards(ctx, node)...)
		if _, err := election.Successor(view, ""); err != nil && node == a.cfg.Node {
			hazards = append(hazards, err.Error())
		}
	case found && mayForward:
		if err = a.askPeer(ctx, active.Member.Node, http.MethodGet, control.StopCheckRoute+"?node="+url.QueryEscape(node), nil, &check); err == nil {
			return check, nil
		}
		hazards = []string{err.Error()}
	default:
		hazards = []string{a.noActive().Error()}
	}
	return control.StopCheck{Node: node, Safe: len(hazards) == 0, Hazards: append([]string{}, hazards...)}, nil
}

func (a *agent) mirroringHazards(ctx context.Context, node string) (hazards []string) {
	s, err := a.activeBroker()
	if err != nil {
		return []string{err.Error()}
	}
	state := s.service.ModeState()
	if state.Moving+state.Down > 0 {
		hazards = append(hazards, fmt.Sprintf("of the mirrored queues, %d are moving and %d have no master: see agentctl list_queues", state.Moving, state.Down))
	}
	if state.Mirrored == 0 {
		return hazards
	}
	queues, err := s.service.Admin().Queues(ctx, "")
	if err != nil {
		return append(hazards, "cannot list the mirrored queues: "+err.Error())
	}
	return append(hazards, copyHazards(queues, node)...)
}

// What an operator can do for a queue that cannot spare a copy. More copies must be all of
// them, since on five nodes one more would raise the queue's min_copies as well.
const (
	awaitMirror = "wait for the mirror that is catching up, or start its node"
	syncMirror  = "run agentctl sync_queue, since a mirror waits for that"
	widenPolicy = `until the last node is back, give the policy "ha-mode": "all" and "ha-sync-mode": "automatic", with no "ha-params"`
	widenQuorum = `until the last node is back, set a policy whose "target-group-size" is the number of nodes`
)

// copyHazards names the queues that would stop confirming without a node, in one sentence for each remedy.
func copyHazards(queues []admin.Queue, node string) (hazards []string) {
	byRemedy := map[string][]string{}
	for _, q := range queues {
		// The master counts for as much as the copy that goes, so the mirrors alone must be enough.
		needed := max(q.MinCopies, 1)
		if holds := q.Node == node || slices.Contains(q.SynchronisedMirrors, node); !q.Mirrored || !holds || len(q.SynchronisedMirrors) >= needed {
			continue
		}
		remedy := widenPolicy
		switch {
		case len(q.Mirrors)-len(q.WaitingMirrors) >= needed:
			remedy = awaitMirror
		case len(q.Mirrors) >= needed:
			remedy = syncMirror
		case q.Type == "quorum":
			remedy = widenQuorum
		}
		byRemedy[remedy] = append(byRemedy[remedy], describeQueue(q))
	}
	for _, remedy := range slices.Sorted(maps.Keys(byRemedy)) {
		slices.Sort(byRemedy[remedy])
		hazards = append(hazards, fmt.Sprintf("without %s, %s would have too few copies in sync to confirm: %s", node, describeQueues(byRemedy[remedy]), remedy))
	}
	return hazards
}

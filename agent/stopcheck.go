package agent

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/membership"
)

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
		if err = a.ask(ctx, active.Member.Node, http.MethodGet, control.StopCheckRoute+"?node="+url.QueryEscape(node), nil, &check); err == nil {
			return check, nil
		}
		hazards = []string{err.Error()}
	default:
		hazards = []string{a.noActive().Error()}
	}
	return control.StopCheck{Node: node, Safe: len(hazards) == 0, Hazards: append([]string{}, hazards...)}, nil
}

func (a *agent) mirroringHazards(ctx context.Context, node string) (hazards []string) {
	s, err := a.activeService()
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
	var short []string
	for _, q := range queues {
		if holds := q.Node == node || slices.Contains(q.SynchronisedMirrors, node); q.Mirrored && holds && len(q.SynchronisedMirrors) < max(q.MinCopies, 1) {
			short = append(short, nameOf(q))
		}
	}
	if slices.Sort(short); short != nil {
		hazards = append(hazards, fmt.Sprintf("without %s, %s would have too few copies in sync to confirm: wait for a mirror that is catching up, "+
			"run agentctl sync_queue for one that waits, or ask for one more in the policy", node, someOf(short)))
	}
	return hazards
}

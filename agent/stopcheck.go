package agent

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/membership"
)

func (a *agent) routeStopCheck(mux *http.ServeMux, mayForward bool) {
	mux.HandleFunc("GET "+control.StopCheckRoute, func(w http.ResponseWriter, r *http.Request) {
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
	if state := s.service.ModeState(); state.Moving+state.Unsynchronised+state.Down > 0 {
		hazards = append(hazards, fmt.Sprintf("of the mirrored queues, %d are moving, %d have a mirror that is not in sync, and %d have no master: see agentctl list_queues",
			state.Moving, state.Unsynchronised, state.Down))
	}
	if queues, err := a.heldOnlyBy(ctx, node); err != nil {
		hazards = append(hazards, err.Error())
	} else if len(queues) > 0 {
		hazards = append(hazards, fmt.Sprintf("only %s has a copy of %s: agentctl standby %[1]s moves them away", node, someOf(queues)))
	}
	return hazards
}

package main

import (
	"context"
	"net/http"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type historyCommand struct{}

func (historyCommand) Run(ctx context.Context, s session) error {
	var history control.History
	if err := s.callPath(ctx, http.MethodGet, control.HistoryRoute, nil, &history); err != nil {
		return err
	}
	s.warnOfMissed(history.Missed)
	return s.result(history, s.table(render.Takeovers(history.Takeovers)))
}

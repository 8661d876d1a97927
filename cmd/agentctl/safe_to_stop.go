package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

const stopCheckInterval = 500 * time.Millisecond

type safeToStopCommand struct {
	Node string `arg:"" optional:"" help:"The node (default: this one)."`
	Wait bool   `short:"w" help:"Wait until it is safe, for up to --timeout."`
}

func (c safeToStopCommand) Run(ctx context.Context, s session) error {
	deadline, said := time.Now().Add(s.timeout), ""
	for {
		var check control.StopCheck
		if err := s.callPath(ctx, http.MethodGet, control.StopCheckRoute+"?node="+url.QueryEscape(c.Node), nil, &check); err != nil {
			return err
		}
		if check.Safe {
			return s.result(check, render.Escape("It is safe to stop "+check.Node+".")+"\n")
		}
		hazards := strings.Join(check.Hazards, "; ")
		if !c.Wait || time.Now().After(deadline) {
			if err := s.result(check, ""); err != nil {
				return err
			}
			return fmt.Errorf("do not stop %s now: %s", check.Node, hazards)
		}
		if hazards != said {
			s.progress("Waiting: %s.", hazards)
			said = hazards
		}
		select {
		case <-time.After(stopCheckInterval):
		case <-ctx.Done():
			return fmt.Errorf("interrupted: do not stop %s yet", check.Node)
		}
	}
}

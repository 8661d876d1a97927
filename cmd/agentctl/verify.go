package main

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

const verifyProgressInterval = 2 * time.Second

type verifyCommand struct{}

// Run takes as long as the disks do, so it has no time-out.
func (verifyCommand) Run(ctx context.Context, s session) error {
	var found control.Verification
	answered := make(chan error, 1)
	go func() {
		answered <- s.client.Call(ctx, http.MethodPost, control.VerifyRoute, nil, &found)
	}()
	for ticks := time.Tick(verifyProgressInterval); ; {
		select {
		case <-ticks:
			if status, err := s.status(ctx); err == nil {
				for _, line := range render.Verifying(status) {
					s.progress("%s", line)
				}
			}
		case err := <-answered:
			if err != nil {
				return s.explain(err, "check its log")
			}
			if err := s.result(found, render.Verification(found)); err != nil || found.Sound {
				return err
			}
			return errors.New("not every copy is known to be sound")
		}
	}
}

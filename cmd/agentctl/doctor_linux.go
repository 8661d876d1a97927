package main

import (
	"context"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/stopped"
)

func (s session) diagnoseStopped(ctx context.Context, daemonErr error) (control.Diagnosis, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return stopped.Diagnose(ctx, s.settings.File, daemonErr)
}

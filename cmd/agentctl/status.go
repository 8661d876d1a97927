package main

import (
	"context"

	"github.com/warrenmq/warren/cmd/internal/render"
)

type statusCommand struct{}

func (statusCommand) Run(ctx context.Context, d daemon, out output) error {
	status, err := d.status(ctx)
	if err != nil {
		return err
	}
	return out.result(status, render.Status(status))
}

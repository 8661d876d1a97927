package main

import (
	"context"

	"github.com/warrenmq/warren/cmd/internal/render"
)

type statusCommand struct {
	Watch bool `short:"w" help:"Keep showing it until Ctrl-C. In a pipe, print it at each change."`
}

func (c statusCommand) Run(ctx context.Context, d daemon, out output) error {
	if c.Watch {
		return watch(ctx, d, out)
	}
	status, err := d.status(ctx)
	if err != nil {
		return err
	}
	return out.result(status, render.Status(status))
}

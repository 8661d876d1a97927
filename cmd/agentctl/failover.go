package main

import (
	"context"
	"fmt"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type failoverCommand struct {
	To string `placeholder:"NODE" help:"The next active (default: the active chooses)."`
}

func (c failoverCommand) Run(ctx context.Context, d daemon, out output) error {
	done, err := d.failover(ctx, c.To)
	if err != nil {
		return err
	}
	return out.result(done, describeFailover(done)+"\n")
}

func describeFailover(done control.Failover) string {
	return render.Text(fmt.Sprintf("Failed over from %s to %s at epoch %d.", done.From, done.To, done.Epoch))
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type failoverCommand struct {
	Node  string `arg:"" optional:"" help:"The same as --to."`
	To    string `placeholder:"NODE" help:"The next active (default: the active chooses, or with --force, the node with the best log)."`
	Force bool   `help:"With no active, make one of a node that is not in sync or has no quorum. This may lose messages, and asks first."`
}

func (c failoverCommand) Run(ctx context.Context, s session) error {
	if c.Node != "" && c.To != "" && c.Node != c.To {
		return usageError{errors.New("name one node, either with --to or without")}
	}
	to := cmp.Or(c.To, c.Node)
	if c.Force {
		return s.force(ctx, to)
	}
	stopWaiting := s.showWaiting("Failing over")
	done, err := s.failover(ctx, to)
	stopWaiting()
	if err != nil {
		return err
	}
	return s.result(done, describeFailover(done)+"\n")
}

func describeFailover(done control.Failover) string {
	return render.Escape(fmt.Sprintf("Failed over from %s to %s at epoch %d.", done.From, done.To, done.Epoch))
}

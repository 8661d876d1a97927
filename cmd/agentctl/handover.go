package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/control"
)

const (
	successorInterval = 200 * time.Millisecond
	// successorTimeout is short, since a look may go to an address that is just moving.
	successorTimeout = 2 * time.Second
)

// handOver makes a request that may move the floating addresses. If it went to one of them, its
// answer is lost with that. So handOver returns the failover instead, once it sees the next active there.
func (d daemon) handOver(ctx context.Context, request func(context.Context) error) (*control.Failover, error) {
	if d.url == nil {
		return nil, request(ctx)
	}
	before, err := d.status(ctx)
	if err != nil {
		return nil, err
	}
	if len(before.VIPs) == 0 || before.Node != before.Active {
		return nil, request(ctx)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	seen := make(chan *control.Failover, 1)
	go func() {
		seen <- d.awaitSuccessor(ctx, before)
		cancel()
	}()
	err = request(ctx)
	if _, refused := errors.AsType[*control.Refusal](err); err == nil || refused {
		return nil, err
	}
	defer time.AfterFunc(answerTimeout, cancel).Stop()
	if done := <-seen; done != nil {
		return done, nil
	}
	return nil, err
}

// awaitSuccessor returns nil if ctx ends before another node serves at the daemon's URL.
func (d daemon) awaitSuccessor(ctx context.Context, before control.Status) *control.Failover {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(successorInterval):
		}
		look, cancel := context.WithTimeout(ctx, successorTimeout)
		now, err := d.client.Status(look)
		cancel()
		serves := func(n control.NodeStatus) bool { return n.Name == now.Node && n.Role == control.RoleActive }
		if err == nil && now.Node != before.Node && now.Epoch > before.Epoch && slices.ContainsFunc(now.Nodes, serves) {
			return &control.Failover{From: before.Node, To: now.Node, Epoch: now.Epoch}
		}
	}
}

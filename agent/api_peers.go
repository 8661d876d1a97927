package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file sends requests to other nodes.

func (a *agent) peerClient(node string) *control.Client {
	return control.NewClient(func(ctx context.Context) (net.Conn, error) { return a.mesh.DialCommands(ctx, node) })
}

// askPeer passes a request to another node.
func (a *agent) askPeer(ctx context.Context, node, method, route string, body, result any) error {
	err := a.peerClient(node).Call(ctx, method, route, body, result)
	if _, refused := errors.AsType[*control.Refusal](err); err != nil && !refused {
		return fmt.Errorf("no answer from %s: %w", node, err)
	}
	return err
}

// askPeers puts a request to several peers at once, and returns the answers by name.
func askPeers[Result any](ctx context.Context, a *agent, peers []string, method, route string, body any) (answers map[string]Result, missed []string) {
	ctx, cancel := context.WithTimeout(ctx, a.cfg.Timeouts.Handover)
	defer cancel()
	view, results, answered := a.view(), make([]Result, len(peers)), make([]bool, len(peers))
	var calls sync.WaitGroup
	for i, peer := range peers {
		if view.Peer(peer).Contact == gossip.Heard {
			calls.Go(func() { answered[i] = a.askPeer(ctx, peer, method, route, body, &results[i]) == nil })
		}
	}
	calls.Wait()
	answers, missed = map[string]Result{}, []string{}
	for i, peer := range peers {
		if answered[i] {
			answers[peer] = results[i]
		} else {
			missed = append(missed, peer)
		}
	}
	return answers, missed
}

// onNode does here, or has another node do by a route, and gives up if that node falls silent.
func onNode[T any](ctx context.Context, a *agent, node, method, route string, here func(context.Context) (T, error)) (result T, err error) {
	if node == a.cfg.Node {
		return here(ctx)
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go func() {
		a.await(ctx, func(view gossip.View) bool { return view.Peer(node).Contact != gossip.Heard })
		giveUp(fmt.Errorf("%s is not heard by %s", node, a.cfg.Node))
	}()
	if err = a.askPeer(ctx, node, method, route, nil, &result); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

func (g *gateNode) DialActive(ctx context.Context) (conn net.Conn, _ error) {
	ctx, cancel := context.WithTimeout(ctx, g.cfg.Timeouts.Handover)
	defer cancel()
	reached := g.await(ctx, func(view gossip.View) bool {
		active, found := view.Active()
		if !found || active.Member == view.Self.Member {
			return found
		}
		dialled, err := g.mesh.DialCommands(ctx, active.Member.Node)
		if err == nil {
			conn = dialled
		}
		return err == nil
	})
	if !reached {
		return nil, g.noActive()
	}
	return conn, nil
}

func (a *agent) noActive() error {
	return fmt.Errorf("%s is in touch with no active node (%s)", a.cfg.Node, a.current().report.Reason)
}

package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/warrenmq/warren/agent/internal/custody"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// handoverRequest is an operator's request to the active's term.
type handoverRequest struct {
	to     string
	answer chan<- handoverAnswer
}

type handoverAnswer struct {
	successor string
	epoch     uint64
	err       error
}

// approve refuses a handover that would leave the cluster without an active.
func (t *term) approve(to string) (successor string, err error) {
	if successor, err = t.chooseSuccessor(to); err != nil {
		return "", err
	}
	if waiting := t.volumeStatus().Waiting; waiting != "" {
		return "", fmt.Errorf("%s is %s", t.cfg.Node, waiting)
	}
	ctx, cancel := context.WithTimeout(t.life, t.cfg.Timeouts.Silence) // the addresses' renewal waits meanwhile
	defer cancel()
	if err := t.etcd.CheckSwap(ctx); err != nil {
		return "", fmt.Errorf("no other node could take over: %w", err)
	}
	return successor, nil
}

func (t *term) chooseSuccessor(wanted string) (string, error) {
	t.reportVolume()
	return election.Successor(t.view(), wanted)
}

// yieldMasters comes before the handover of home, which it needs. Clients are served meanwhile.
func (t *term) yieldMasters() {
	defer background(func(ctx context.Context) {
		every(ctx, t.renewalInterval(), func() { _ = t.renewAddresses() }) // they are about to go in any case
	})()
	t.handOverMasters(t.service)
}

// handOver ends a term with every confirm sent, so that no client repeats a
// message. The successor may be empty if this node is stopping, and is this node for a restart.
func (t *term) handOver(successor string) {
	reason := "stepping down, with no other node to take over"
	toAnother := successor != "" && successor != t.cfg.Node
	if toAnother {
		reason = "handing over to " + successor
	} else if successor != "" {
		reason = "restarting the service"
	}
	t.Log.Info(reason, "epoch", t.record.Epoch, "because", t.ending.Reason)
	t.giveUpCustody()

	ctx, cancel := context.WithTimeout(context.Background(), t.cfg.Timeouts.Silence)
	defer cancel()
	t.ports.close()
	drained := t.service.Drain(ctx)
	if !toAnother {
		t.dismissClients(reason) // nobody will reset the clients, and after the next step nothing reaches them
	}
	t.releaseAddresses()
	if err := errors.Join(drained, t.writer.Close(ctx)); err != nil {
		t.Log.Warn("not every publish was confirmed before the handover", "error", err)
	}
	t.leaveDisk(reason)
	t.resign(successor, reason, t.ending.Reason)

	// Clients that were told now would look for a successor that is not there yet.
	if toAnother {
		ctx, cancel := context.WithTimeout(context.Background(), 2*t.cfg.Timeouts.Silence)
		defer cancel()
		t.awaitActive(ctx, t.record.Epoch)
	}
	if t.service != nil {
		t.service.Close(reason)
	}
}

// awaitActive returns the report of a node that serves a later epoch. It does not wait for an operator.
func (a *agent) awaitActive(ctx context.Context, after uint64) (active gossip.Report, found bool) {
	a.await(ctx, func(view gossip.View) bool {
		active, found = view.Active()
		found = found && active.Claims > after
		return found || custody.Obstacle(view) != ""
	})
	return active, found
}

// awaitSuccessorOnStop keeps this node's vote and its copy in place while a takeover needs them.
func (a *agent) awaitSuccessorOnStop() {
	ctx, cancel := context.WithTimeout(context.Background(), a.cfg.Timeouts.Handover)
	defer cancel()
	a.await(ctx, func(view gossip.View) bool {
		_, served := view.Active()
		return served || !view.HasQuorum() || len(election.Candidates(view)) == 0 || election.Doubt(view) != ""
	})
}

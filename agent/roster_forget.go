package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/membership"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

// This file keeps a node from leaving its cluster with messages that no other node has.

const maxQueuesNamed = 3

// checkNoSpool comes before anything that makes the node blank.
func (a *agent) checkNoSpool() error {
	if !broker.HasSpool(a.dir.Spool()) {
		return nil
	}
	return fmt.Errorf("%s has a spool of confirmed messages that are on no other disk; let it reach its cluster, which empties the spool or, "+
		"if that can never be, stop warrend, save the messages with agentctl export %s, and remove that directory", a.cfg.Node, a.dir.Spool())
}

// planForgetting adds to the membership's own risks those of mirrored queues and spools.
func (a *agent) planForgetting(ctx context.Context, node string) (membership.Step, error) {
	view := a.view()
	step, err := membership.Forget(view, node, a.cfg.MinCopiesOf)
	if err != nil || step.Next == nil {
		return step, err
	}
	risks := []string{step.Risk}
	if peer := view.Peer(node); peer.Report.HasSpool && peer.Contact == gossip.Heard {
		return step, fmt.Errorf("%s has a spool of confirmed messages that are on no other disk; wait until agentctl status no longer warns of it", node)
	} else if peer.Report.HasSpool {
		risks = append(risks, fmt.Sprintf("gives up the spool that %s had when it was last heard", node))
	}
	queues, err := a.heldOnlyBy(ctx, node)
	if err != nil {
		return step, err
	}
	if len(queues) > 0 {
		risks = append(risks, fmt.Sprintf("loses the messages of %s, of which only %s has a copy that is in sync (if it runs, agentctl move_queue saves them)", describeQueues(queues), node))
	}
	step.Risk = strings.Join(slices.DeleteFunc(risks, func(risk string) bool { return risk == "" }), ", and ")
	return step, nil
}

func describeQueue(q admin.Queue) string {
	return fmt.Sprintf("the queue %q in vhost %q", q.Name, q.Vhost)
}

func describeQueues(queues []string) string {
	if more := len(queues) - maxQueuesNamed; more > 0 {
		queues = append(queues[:maxQueuesNamed], english.Plural(more, "more queue", ""))
	}
	return english.WordSeries(queues, "and")
}

// heldOnlyBy names, in order, the mirrored queues whose in-sync set is one node alone.
func (a *agent) heldOnlyBy(ctx context.Context, node string) (names []string, err error) {
	s, err := a.activeBroker()
	if err != nil || s.service.ModeState().Mirrored == 0 {
		return nil, err
	}
	queues, err := s.service.Admin().Queues(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("cannot tell which queues only %s holds: %w", node, err)
	}
	for _, q := range queues {
		if q.Mirrored && q.Node == node && len(q.SynchronisedMirrors) == 0 {
			names = append(names, describeQueue(q))
		}
	}
	slices.Sort(names)
	return names, nil
}

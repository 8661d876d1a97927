package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/convert"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
	"github.com/warrenmq/warren/replicate"
)

func (o operator) Queues(ctx context.Context, in string) ([]admin.Queue, error) {
	held := o.holdings(ctx, 0)
	return listEach(ctx, o, in, func(rows []admin.Queue, v *vhost) []admin.Queue {
		o.updatePlanner()
		for _, q := range v.queues {
			rows = append(rows, o.describeQueue(q, held))
		}
		return rows
	}, func(a, b admin.Queue) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
}

func (o operator) Queue(ctx context.Context, vhost, name string) (row admin.Queue, err error) {
	var q *liveQueue
	if err := o.locked(func() (err error) { q, err = o.findQueue(vhost, name); return err }); err != nil {
		return row, o.confirm(ctx, err)
	}
	held := o.holdings(ctx, q.ID)
	err = o.do(ctx, func() error {
		o.updatePlanner()
		row = o.describeQueue(q, held)
		return nil
	})
	return row, err
}

func (o operator) describeQueue(q *liveQueue, held Holdings) admin.Queue {
	state := held.stateOf(q)
	row := admin.Queue{
		Name: q.Name, Vhost: q.Vhost, Type: q.declaredType(), Node: cmp.Or(q.Owner.Node, o.self.Node), State: "running",
		Durable: !q.Transient, AutoDelete: q.AutoDelete, Exclusive: q.Exclusive(), OwnerPID: state.OwnerPID, Arguments: plainArguments(q.Arguments),
		Policy: q.policy.Policy, OperatorPolicy: q.policy.OperatorPolicy, EffectivePolicyDefinition: convert.PlainTable(q.policy.Definition),
		Messages: state.Messages, MessagesReady: state.Ready, MessagesUnacknowledged: state.Unacked, Consumers: state.Consumers,
		MessageBytesReady: state.ReadyBytes, ExclusiveConsumerTag: cmp.Or(held.Tags[state.ExclusiveTag], state.ExclusiveTag),
		DeduplicationKeys: state.Keys, DuplicatesDropped: state.Duplicates,
		Mirrors: []string{}, SynchronisedMirrors: []string{}, Syncs: state.Syncs, Reason: state.Waiting,
		MessageStats: sumStats(o.statsIfAny(&q.tally), held.Traffic[q.ID]),
	}
	var holders []string
	var inSync replicate.Set
	m, mirrored := o.catalog.Mirrored[q.ID]
	switch _, answered := held.Queues[q.ID]; {
	case mirrored && m.Stage != store.Filling:
		row.Node, row.Mirrored, holders, inSync = m.Record.Primary.Node, true, slices.Concat(m.Holders, m.Waiting), m.Record.InSync
		row.MinCopies = m.Record.MinCopies
		if row.WaitingMirrors, row.MovingTo = m.Waiting, cmp.Or(m.Successor, m.Wanted); m.Life == 0 {
			row.State, row.Reason = "down", m.Reason
		} else if !answered {
			row.State, row.Reason = "starting", m.Reason
		}
	case q.Lasting():
		for _, n := range o.view.Nodes {
			holders = append(holders, n.Name)
		}
		inSync = o.planner.Home.InSync
	}
	for _, member := range inSync {
		if holders = append(holders, member.Node); member.Node != row.Node {
			row.SynchronisedMirrors = append(row.SynchronisedMirrors, member.Node)
		}
	}
	row.Mirrors = append(row.Mirrors, slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(holders))), func(node string) bool { return node == row.Node })...)
	return row
}

func (o operator) findQueue(vhost, name string) (*liveQueue, error) {
	v, err := o.findVhost(vhost)
	if err != nil {
		return nil, err
	} else if v.queues[name] == nil {
		return nil, admin.ErrNotFound.Errorf("no %s", v.describe("queue", name))
	}
	return v.queues[name], nil
}

func (o operator) PurgeQueue(ctx context.Context, vhost, name string) (int, error) {
	return o.empty(ctx, vhost, name, func(q *liveQueue) (uint32, *wire.Exception) {
		ok, err := o.purgeAnywhere(ctx, q)
		return cmp.Or(ok, &wire.QueuePurgeOk{}).MessageCount, err
	})
}

func (o operator) DeleteQueue(ctx context.Context, vhost, name string, only admin.DeleteConditions) (int, error) {
	return o.empty(ctx, vhost, name, func(q *liveQueue) (uint32, *wire.Exception) {
		if m, mirrored := o.catalog.Mirrored[q.ID]; mirrored && m.Life == 0 && only == (admin.DeleteConditions{}) {
			o.deleteQueue(q) // since no master can be asked
			return 0, nil
		}
		ok, err := o.deleteIf(ctx, q, &wire.QueueDelete{IfEmpty: only.IfEmpty, IfUnused: only.IfUnused}, true)
		return cmp.Or(ok, &wire.QueueDeleteOk{}).MessageCount, err
	})
}

// empty runs an operation that takes a queue's ready messages, and counts them.
func (o operator) empty(ctx context.Context, vhost, name string, operation func(*liveQueue) (uint32, *wire.Exception)) (int, error) {
	var ready uint32
	err := o.do(ctx, func() error {
		q, err := o.findQueue(vhost, name)
		if err != nil {
			return err
		}
		var refusal *wire.Exception
		switch ready, refusal = operation(q); {
		case refusal == nil:
			return nil
		case refusal.Code.ClosesConnection():
			return refusal
		}
		return admin.ErrRefused.Errorf("%s", refusal.Detail)
	})
	if err != nil {
		return 0, err
	}
	return int(ready), nil
}

package engine

import (
	"cmp"
	"context"

	"github.com/warrenmq/warren/broker/admin"
)

func (o operator) Queues(ctx context.Context, vhost string) ([]admin.Queue, error) {
	return listEach(ctx, o, vhost, o.describeQueues, func(a, b admin.Queue) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
}

func (o operator) describeQueues(rows []admin.Queue, v *vhost) []admin.Queue {
	for _, q := range v.queues {
		row := admin.Queue{
			Name: q.Name, Vhost: v.name, Type: q.declaredType(), Node: o.node, State: "running",
			Durable: q.durable, AutoDelete: q.AutoDelete, Exclusive: q.owner != nil, Arguments: plainTable(decodeArguments(q.Arguments)),
			Policy: q.policy.Policy, OperatorPolicy: q.policy.OperatorPolicy, EffectivePolicyDefinition: plainTable(q.policy.Definition),
			Messages: q.held(), MessagesReady: q.Ready(), MessagesUnacknowledged: q.unacked, Consumers: len(q.consumers.members),
			MessageBytesReady: q.ReadyBytes(),
		}
		if q.owner != nil {
			row.OwnerPID = q.owner.client.Peer.Describe().PID
		}
		if consumers := q.consumers.members; len(consumers) > 0 && consumers[0].exclusive {
			row.ExclusiveConsumerTag = consumers[0].tag
		}
		rows = append(rows, row)
	}
	return rows
}

// held counts the dead letters that are kept for want of a way on, too.
func (q *liveQueue) held() int { return q.Ready() + q.unacked + q.parked.Messages + len(q.unreadable) }

func (o operator) PurgeQueue(ctx context.Context, vhost, name string) (int, error) {
	return o.empty(ctx, vhost, name, func(q *liveQueue) error { o.purge(q); return nil })
}

func (o operator) DeleteQueue(ctx context.Context, vhost, name string, only admin.DeleteConditions) (int, error) {
	return o.empty(ctx, vhost, name, func(q *liveQueue) error {
		switch {
		case only.IfEmpty && q.held()+q.letters > 0:
			return admin.ErrRefused.Errorf("%v not empty", q)
		case only.IfUnused && len(q.consumers.members) > 0:
			return admin.ErrRefused.Errorf("%v in use", q)
		}
		o.deleteQueue(q)
		return nil
	})
}

// empty runs an operation that takes a queue's ready messages, and counts them.
func (o operator) empty(ctx context.Context, vhost, name string, operation func(*liveQueue) error) (int, error) {
	var ready int
	err := o.do(ctx, func() error {
		v, err := o.findVhost(vhost)
		if err != nil {
			return err
		}
		q := v.queues[name]
		if q == nil {
			return admin.ErrNotFound.Errorf("no %s", v.describe("queue", name))
		}
		ready = q.Ready()
		return operation(q)
	})
	if err != nil {
		return 0, err
	}
	return ready, nil
}

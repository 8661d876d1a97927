package migrate

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/client"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// refresh counts both sides, and returns the queues that are to be moved now.
func (d *drain) refresh(ctx context.Context) (due []queue, _ error) {
	for _, j := range d.jobs {
		j.LeftOnRabbitMQ, j.OnWarren = nil, nil
	}
	ours, err := listQueues(ctx, d.config.Warren, queuesRoute, d.config.has)
	if err != nil {
		return nil, err
	}
	here := map[queueName]*queue{}
	for i, q := range ours {
		if here[q.queueName] = &ours[i]; d.jobs[q.queueName] != nil {
			d.jobs[q.queueName].OnWarren = &ours[i].Messages
		}
	}
	theirs, err := listQueues(ctx, d.config.RabbitMQ, liveQueuesRoute, d.config.has)
	if err != nil {
		return nil, err
	}
	counter, gone := counter{drain: d}, maps.Clone(d.jobs)
	defer func() { hangUp(counter.conn) }()
	theirs = slices.DeleteFunc(theirs, func(q queue) bool { return q.Exclusive && q.Messages == 0 })
	for _, q := range theirs { // first, so that the outcomes name them all even if none can be counted
		delete(gone, q.queueName)
		d.addJob(q, here[q.queueName])
	}
	for _, q := range theirs {
		j := d.jobs[q.queueName]
		if err := counter.judge(ctx, j, q, here[q.queueName]); err != nil {
			return nil, err
		}
		if j.quota > 0 && !j.skipped && !j.givenUp {
			due = append(due, q)
		}
	}
	for name, j := range gone {
		if j.LeftOnRabbitMQ, j.Reason, j.Failed, j.skipped = new(int64), "", false, true; j.Moved == 0 {
			delete(d.jobs, name)
		}
	}
	return due, nil
}

func (d *drain) addJob(q queue, ours *queue) {
	j := d.jobs[q.queueName]
	if j == nil {
		j = &job{Outcome: Outcome{Vhost: q.Vhost, Name: q.Name}}
		d.jobs[q.queueName] = j
	}
	if ours != nil {
		j.OnWarren = &ours.Messages
	}
}

// counter asks RabbitMQ's queues themselves, over one connection for each vhost in turn.
type counter struct {
	*drain
	conn  *client.Conn
	vhost string
	// denial is the vhost's refusal to let it in.
	denial error
}

func (c *counter) count(ctx context.Context, q queue) (counts *wire.QueueDeclareOk, err error) {
	if c.vhost != q.Vhost {
		hangUp(c.conn)
		c.conn, c.vhost, c.denial = nil, q.Vhost, nil
	}
	if c.conn == nil && c.denial == nil {
		if c.conn, err = c.connectSource(ctx, q.Vhost); closedWith(err, wire.NotAllowed, wire.InternalError) {
			c.denial = err
		} else if closedWith(err, wire.AccessRefused) {
			return nil, fatalError(err.Error())
		} else if err != nil {
			return nil, err
		}
	}
	if c.denial != nil {
		return nil, c.denial
	}
	if counts, err = passiveDeclare(c.conn, q.Name, nil); err != nil {
		_ = c.conn.Socket.Close()
		c.conn = nil
	}
	return counts, atSource(err)
}

// judge fails only if no other queue could be judged either.
func (c *counter) judge(ctx context.Context, j *job, q queue, ours *queue) error {
	if reason := q.immovable(); reason != "" {
		if q.Exclusive {
			j.LeftOnRabbitMQ = &q.Messages
		}
		j.skip(reason)
		return nil
	}
	counts, err := c.count(ctx, q)
	for start := time.Now(); j.lingers && err == nil && counts.ConsumerCount > 0 && time.Since(start) < lingerTime; {
		time.Sleep(lingerPoll)
		counts, err = c.count(ctx, q)
	}
	switch j.lingers = false; {
	case ctx.Err() != nil:
		return ctx.Err()
	case closedWith(err, wire.NotAllowed):
		j.Reason, j.Failed, j.skipped = err.Error()+"; "+lacksPermission(c.config.Source.Username), true, true
		return nil
	case closedWith(err, wire.NotFound, wire.ResourceLocked, wire.InternalError, wire.AccessRefused):
		j.Reason, j.Failed, j.skipped = err.Error(), true, true
		return nil
	case err != nil:
		return err
	}
	ready := int64(counts.MessageCount)
	if j.LeftOnRabbitMQ = new(ready + q.held()); c.Follow || !j.counted {
		j.quota, j.counted = ready, true
	}
	if j.givenUp {
		return nil
	}
	if j.skipped || ready == 0 {
		j.Reason, j.Failed, j.skipped = "", false, false
	}
	switch j.quota = min(j.quota, ready); {
	case counts.ConsumerCount > 0:
		j.skip(errConsumers.Error())
	case q.held() > 0: // they would come back after later ones had moved
		j.skip(heldReason)
	case ready == 0:
	case lessSafe(q, ours) != "":
		j.skip(lessSafe(q, ours))
	case c.limitsDeliveries(q) && !c.DespiteDeliveryLimit:
		j.skip(deliveryLimitReason)
	}
	return nil
}

package api

import (
	"cmp"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

func addQueueRoutes(t routes) {
	t.read("/api/queues", gate.Management, list(admin.Broker.Queues))
	t.read("/api/queues/{vhost}", gate.Management, list(admin.Broker.Queues))
	t.read("/api/queues/{vhost}/{name}", gate.Management, getQueue)
	t.change("PUT /api/queues/{vhost}/{name}", gate.Management, gate.Audited("declare queue", "durable", "auto_delete", "arguments", "node"), putQueue)
	t.change("DELETE /api/queues/{vhost}/{name}", gate.Management, gate.Audited("delete queue", "if-empty", "if-unused"), func(r request) (any, error) {
		if err := cmp.Or(r.checkFlag("if-empty"), r.checkFlag("if-unused")); err != nil {
			return nil, err
		}
		only := admin.DeleteConditions{IfEmpty: r.flag("if-empty"), IfUnused: r.flag("if-unused")}
		return r.counted(r.client().DeleteQueue(r.ctx, r.vhost(), r.name("name"), only))
	})
	t.change("DELETE /api/queues/{vhost}/{name}/contents", gate.Management, gate.Audited("purge queue"), func(r request) (any, error) {
		return r.counted(r.client().PurgeQueue(r.ctx, r.vhost(), r.name("name")))
	})
}

func getQueue(r request) (any, error) {
	q, err := r.mirroring.Queue(r.ctx, r.vhost(), r.name("name"))
	if err != nil {
		return nil, err
	}
	details, err := r.consumers(q.Vhost, q.Consumers, func(c admin.Consumer) bool { return c.Queue.Name == q.Name })
	return struct {
		admin.Queue
		consumerDetails
	}{q, details}, err
}

func putQueue(r request) (any, error) {
	var body declaration
	if err := Decode(r.Request, &body); err != nil {
		return nil, err
	} else if body.Exclusive {
		return nil, admin.ErrInvalid.Errorf("an exclusive queue would end with this request; declare it over AMQP")
	}
	return createdIf(r.client().DeclareQueue(r.ctx, admin.QueueDeclaration{
		Vhost: r.vhost(), Name: r.name("name"), Durable: bool(body.Durable), AutoDelete: bool(body.AutoDelete), Arguments: body.Arguments, Node: body.Node,
	}))
}

// counted answers with no body, as RabbitMQ does, unless Warren's own count=true asks for one.
func (r request) counted(messages int, err error) (any, error) {
	if !r.flag("count") {
		return nil, err
	}
	return map[string]int{"messages": messages}, err
}

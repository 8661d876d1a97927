package wan

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

// runQueue consumes upstream only while consumers wait here. Its low priority puts the upstream's own consumers
// first, and keeps it from counting as one that waits there. So two queues can be each other's upstream.
func (a *attempt) runQueue() error {
	sender, receiver, err := a.connectFederation()
	if err != nil {
		return err
	}
	q := a.target
	if _, err := sender.ensureQueue(a.source, queueShape{transient: !q.Durable, autoDelete: q.AutoDelete, arguments: clientTable(q.Arguments)}); err != nil {
		return err
	}
	p, err := a.newPump(sender, receiver, forwarding{route: a.hopFrom(sender).routeToQueue, mandatory: true})
	if err != nil {
		return err
	}
	p.announce()
	for turn := 1; err == nil; turn++ {
		if err = a.supervisor.Site.AwaitDemand(a.ctx, a.vhost, a.name, true); err == nil {
			err = p.meetDemand(a.consumerTag(turn))
		}
	}
	return err
}

// consumerTag differs in each turn. A quorum queue of RabbitMQ 3.10 breaks the connection if one comes again.
func (p *plan) consumerTag(turn int) string {
	tag := cmp.Or(string(p.origin.consumerTag), "federation-link-"+p.id())
	if turn == 1 {
		return tag
	}
	return withSuffix(tag, fmt.Sprint("-", turn), maxNameBytes)
}

func (p *pump) meetDemand(tag string) error {
	deliveries, err := p.consume(p.source, tag, amqp.Table{"x-priority": int32(-1)})
	if err != nil {
		return err
	}
	var met atomic.Bool
	cancelled := make(chan struct{})
	p.spawn(func() error {
		defer close(cancelled)
		if err := p.supervisor.Site.AwaitDemand(p.ctx, p.vhost, p.name, false); err != nil {
			return err
		}
		met.Store(true)
		return p.sender.wrap(p.in.Cancel(tag, false))
	})
	if err := p.run(deliveries); !errors.Is(err, errCancelled) || !met.Load() {
		return err
	}
	<-cancelled
	return nil
}

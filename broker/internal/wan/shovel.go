package wan

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// runShovel returns nil only for one that is to delete itself.
func (a *attempt) runShovel() error {
	s := a.shovel
	sender, err := a.connect(source, s.from)
	if err != nil {
		return err
	}
	// The source comes first, so that an exchange's messages are kept while the destination is away.
	queue, err := a.prepareSource(sender)
	if err != nil {
		return err
	}
	receiver, err := a.connect(destination, s.to)
	if err != nil {
		return err
	}
	c := forwarding{route: a.shovelRoute(sender, receiver), mandatory: !s.dropUnroutable}
	if s.queue != "" {
		c.redeclare = func() error {
			_, err := receiver.ensureQueue(string(s.queue), queueShape{arguments: amqp.Table(s.queueArguments), declared: s.declared})
			return err
		}
		if err := c.redeclare(); err != nil {
			return err
		}
	}
	p, err := a.newPump(sender, receiver, c)
	if err != nil || a.leftToMove == 0 {
		return err
	}
	deliveries, err := p.consume(queue, "", amqp.Table(s.consumerArguments))
	if err != nil {
		return err
	}
	p.announce()
	return p.run(deliveries)
}

func (a *attempt) prepareSource(sender *end) (queue string, _ error) {
	s := a.shovel
	if s.sourceExchange != "" {
		f, err := a.openFeed(sender, string(s.sourceExchange), amqp.Table(s.sourceArguments))
		if err != nil {
			return "", err
		}
		if err := f.establish(bindings{{Key: string(s.sourceKey)}: {}}); err != nil {
			return "", err
		}
		a.spawn(f.guard)
		queue = f.queue
	} else {
		queue = string(s.sourceQueue)
	}
	ready, err := sender.ensureQueue(queue, queueShape{arguments: amqp.Table(s.sourceArguments), declared: s.sourceDeclared})
	if s.deleteAfter.queueLength {
		a.leftToMove = max(a.leftToMove, int64(ready)) // the source may not have noticed yet that the last attempt is over
	}
	return queue, err
}

func (a *attempt) shovelRoute(sender, receiver *end) func(*message, bool) bool {
	s, row := a.shovel, a.describeShovel()
	origin := amqp.Table{
		"shovelled-by": a.cluster, "shovel-type": row.Type, "shovel-name": a.name, "shovel-vhost": a.vhost,
		"src-uri": sender.address.String(), "dest-uri": receiver.address.String(),
	}
	for key, value := range map[string]string{
		"src-queue": row.SourceQueue, "src-exchange": row.SourceExchange, "src-exchange-key": row.SourceKey,
		"dest-queue": row.DestinationQueue, "dest-exchange": row.DestinationExchange, "dest-exchange-key": row.DestinationKey,
	} {
		if value != "" {
			origin[key] = value
		}
	}
	return func(m *message, _ bool) bool {
		s.exchange.replace(&m.exchange)
		if s.key.replace(&m.key); s.queue != "" {
			m.sendToQueue(string(s.queue))
		}
		if s.properties.applyTo(&m.Publishing); s.addsOrigin {
			m.prepend("x-shovelled", origin)
		}
		if s.addsTime {
			m.setHeader("x-shovelled-timestamp", time.Now().Unix())
		}
		return true
	}
}

package wan

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// connectFederation opens this cluster's end first, so that a creator who has no permissions here leaves no trace upstream.
func (a *attempt) connectFederation() (sender, receiver *end, err error) {
	here := addresses{{vhost: a.vhost, heartbeat: defaultHeartbeat, connectTimeout: defaultConnectTimeout}}
	if receiver, err = a.connect(destination, here); err == nil {
		sender, err = a.connect(source, a.from)
	}
	return sender, receiver, err
}

func (a *attempt) runExchange() error {
	sender, receiver, err := a.connectFederation()
	if err != nil {
		return err
	}
	x := a.target
	if err := sender.ensureExchange(a.source, exchangeShape{kind: x.ExchangeType, durable: x.Durable, autoDelete: x.AutoDelete, arguments: clientTable(x.Arguments)}); err != nil {
		return err
	}
	f, err := a.openFeed(sender, a.source, a.origin.feedArguments())
	if err != nil {
		return err
	}
	h := a.hopFrom(sender)
	local, revision, err := a.supervisor.Site.AwaitBindings(a.ctx, a.vhost, a.name, 0)
	if err != nil {
		return err
	}
	if err := f.establish(h.passOn(local)); err != nil {
		return err
	}
	a.spawn(func() error { return f.keepBindings(h, revision) })

	p, err := a.newPump(sender, receiver, forwarding{route: h.routeToExchange})
	if err != nil {
		return err
	}
	deliveries, err := p.consume(f.queue, string(a.origin.consumerTag), nil)
	if err != nil {
		return err
	}
	p.announce()
	return p.run(deliveries)
}

func (u *upstream) feedArguments() amqp.Table {
	arguments := amqp.Table{}
	if u.expiresMs != nil && *u.expiresMs > 0 {
		arguments["x-expires"] = int64(*u.expiresMs)
	}
	if u.ttlMs != nil {
		arguments["x-message-ttl"] = int64(*u.ttlMs)
	}
	if u.queueType != "" {
		arguments["x-queue-type"] = u.queueType
	}
	return arguments
}

// keepBindings passes on each change. RabbitMQ matches an unbind by the order of the fields in its
// arguments, which the library does not keep. So there the feed is rebuilt to be rid of a binding.
func (f *feed) keepBindings(h hop, revision uint64) error {
	wanted, checkAt, mayRebuildAt := f.bound, time.Now().Add(guardInterval), time.Now()
	for {
		ctx, cancel := context.WithDeadline(f.ctx, checkAt)
		local, next, err := f.supervisor.Site.AwaitBindings(ctx, f.vhost, f.name, revision)
		cancel()
		began := time.Now()
		switch {
		case err == nil:
			wanted, revision = h.passOn(local), next
			err = f.add(wanted)
		case errors.Is(err, context.DeadlineExceeded):
			err = nil
		}
		added, stale := time.Now(), f.stale(wanted)
		switch {
		case err != nil:
		case len(stale) > 0 && f.at.isWarren():
			err = f.remove(stale)
		case len(stale) > 0 && added.Before(mayRebuildAt):
			checkAt = mayRebuildAt
		case len(stale) > 0:
			err = f.rebuild(wanted)
			checkAt, mayRebuildAt = time.Now().Add(guardInterval), time.Now().Add(restFactor*time.Since(added))
		case !added.Before(checkAt):
			err = f.check()
			checkAt = time.Now().Add(max(guardInterval, restFactor*time.Since(added)))
		}
		if err != nil {
			return err
		}
		sleep(f.ctx, max(added.Sub(began), leastRest))
	}
}

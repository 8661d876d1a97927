package wan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// guardInterval is how often a link checks that nobody has taken its feed apart.
const guardInterval = 30 * time.Second

type bindings map[Binding]struct{}

// feed collects an exchange's messages at the source, whether or not the link is up:
//
//	exchange ──bindings──► relay "QUEUE A" or "QUEUE B" ──► durable QUEUE
//
// AMQP cannot list bindings. So to be rid of those that an earlier attempt made, the wanted
// ones are made to the other relay before the first is deleted. No message falls between.
type feed struct {
	*attempt
	at              *end
	ch              *amqp.Channel
	exchange, queue string
	// side is the relay in use, and bound its bindings.
	side  string
	bound bindings
}

func (f *feed) relay(side string) string { return f.queue + " " + side }

func (a *attempt) purpose() string {
	if a.kind == shovelLink {
		return "shovel"
	}
	return "federation"
}

func (a *attempt) openFeed(at *end, exchange string, queueArguments amqp.Table) (f *feed, err error) {
	f = &feed{attempt: a, at: at, exchange: exchange, queue: a.feedQueue(at.address.vhost)}
	arguments := amqp.Table{PurposeArgument: a.purpose()}
	maps.Copy(arguments, queueArguments)
	if _, err := at.ensureQueue(f.queue, queueShape{arguments: arguments}); err != nil {
		return nil, err
	}
	f.ch, err = a.channel(at)
	return f, err
}

func (f *feed) relayShape() exchangeShape {
	return exchangeShape{kind: "fanout", durable: true, autoDelete: true, internal: true, arguments: amqp.Table{PurposeArgument: f.purpose()}}
}

// establish needs no knowledge of what is there. A gets the wanted bindings beside any that it has, and then B gets only those.
func (f *feed) establish(wanted bindings) error {
	return f.locked(func() error {
		if err := f.at.ensureExchange(f.relay("A"), f.relayShape()); err != nil {
			return err
		}
		if err := f.switchTo("A", "B", wanted); err != nil {
			return err
		}
		return f.changeSides(wanted)
	})
}

func (f *feed) rebuild(wanted bindings) error {
	return f.locked(func() error { return f.changeSides(wanted) })
}

func (f *feed) locked(work func() error) error {
	return f.supervisor.feeds.with(f.ctx, feedName{place{f.at.clusterName(), f.at.address.vhost}, f.queue}, work)
}

func (f *feed) changeSides(wanted bindings) error {
	other := "A"
	if f.side == other {
		other = "B"
	}
	if err := f.relayShape().declare(f.ch, f.relay(other)); err != nil {
		return f.at.wrap(err)
	}
	return f.switchTo(other, f.side, wanted)
}

func (f *feed) switchTo(side, old string, wanted bindings) error {
	f.side, f.bound = side, bindings{}
	if err := f.attach(); err != nil {
		return err
	}
	if err := f.add(wanted); err != nil {
		return err
	}
	return f.at.wrap(f.ch.ExchangeDelete(f.relay(old), false, false))
}

// attach fails if the queue or the relay is gone.
func (f *feed) attach() error {
	return f.at.wrap(f.ch.QueueBind(f.queue, "", f.relay(f.side), false, nil))
}

// add waits for no answers. A refusal closes the channel, after which the broker does nothing more on it.
func (f *feed) add(wanted bindings) error {
	for b := range wanted {
		if _, has := f.bound[b]; has {
			continue
		}
		if err := f.ch.ExchangeBind(f.relay(f.side), b.Key, f.exchange, true, f.arguments(b)); err != nil {
			return f.at.wrap(err)
		}
		f.bound[b] = struct{}{}
	}
	return nil
}

// stale returns those that are bound and no longer wanted.
func (f *feed) stale(wanted bindings) (stale []Binding) {
	for b := range f.bound {
		if _, stays := wanted[b]; !stays {
			stale = append(stale, b)
		}
	}
	return stale
}

func (f *feed) remove(stale []Binding) error {
	for _, b := range stale {
		if err := f.ch.ExchangeUnbind(f.relay(f.side), b.Key, f.exchange, true, f.arguments(b)); err != nil {
			return f.at.wrap(err)
		}
		delete(f.bound, b)
	}
	return nil
}

// arguments name the side, since a RabbitMQ that passes on two equal bindings takes both back when either goes.
func (f *feed) arguments(b Binding) amqp.Table {
	decoded, _ := wire.DecodeTable([]byte(b.Arguments)) // they were encoded here
	arguments := clientTable(decoded)
	if path := pathOf(arguments[boundFrom]); len(path) > 0 {
		path[0]["exchange"] = fmt.Sprint(path[0]["exchange"], " ", f.side)
	}
	return arguments
}

// check makes every binding again, since they go unnoticed with an exchange that is deleted and declared anew.
func (f *feed) check() error {
	wanted := f.bound
	if !f.at.isWarren() && f.kind == exchangeLink { // see keepBindings
		return f.rebuild(wanted)
	}
	f.bound = bindings{}
	return cmp.Or(f.add(wanted), f.attach())
}

// guard is for a feed whose bindings never change.
func (f *feed) guard() error {
	for {
		if sleep(f.ctx, guardInterval); f.ctx.Err() != nil {
			return f.ctx.Err()
		} else if err := f.check(); err != nil {
			return err
		}
	}
}

// removeFeed stops the queue from growing, and deletes it only if it is empty.
func (a *attempt) removeFeed() error {
	at, err := a.connect(source, a.from)
	if err != nil {
		return err
	}
	f := &feed{queue: a.feedQueue(at.address.vhost)}
	err = at.onNewChannel(func(ch *amqp.Channel) error {
		if err := a.awaitUnused(ch, f.queue); err != nil {
			return err
		}
		if err := cmp.Or(ch.ExchangeDelete(f.relay("A"), false, false), ch.ExchangeDelete(f.relay("B"), false, false)); err != nil {
			return err
		}
		_, err := ch.QueueDelete(f.queue, true, true, false)
		return err
	})
	if isNotFound(err) {
		return nil
	}
	return at.wrap(err)
}

// awaitUnused allows for a source that has yet to notice the end of the link's own consumer.
func (a *attempt) awaitUnused(ch *amqp.Channel, queue string) error {
	const interval = 200 * time.Millisecond
	for ; a.ctx.Err() == nil; sleep(a.ctx, interval) {
		if q, err := ch.QueueDeclarePassive(queue, false, false, false, false, nil); err != nil || q.Consumers == 0 {
			return err
		}
	}
	return errors.New("it still has a consumer")
}

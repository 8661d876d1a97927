package engine

import (
	"cmp"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/route"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// destination is the part of a queue or an exchange that bindings lead to.
type destination struct {
	asQueue    *liveQueue // one of the two is set
	asExchange *exchange
	bindings   map[store.Binding]struct{}
	reachedBy  uint64 // the last routing that came here
}

func (d *destination) has(b store.Binding) bool {
	_, bound := d.bindings[b]
	return bound
}

func bindingOf(exchange, key string, table wire.Table) (store.Binding, *wire.Exception) {
	arguments, err := encodeArguments(table)
	return store.Binding{Exchange: exchange, Key: key, Arguments: arguments}, err
}

func routeOf(b store.Binding) route.Binding {
	return route.Binding{Key: b.Key, Arguments: string(b.Arguments)}
}

func (x *exchange) bind(to *destination, b store.Binding) {
	if to.bindings == nil {
		to.bindings = map[store.Binding]struct{}{}
	}
	to.bindings[b] = struct{}{}
	x.router.Bind(routeOf(b), to)
	x.bound[to]++
	x.vhost.bindings++
	x.rebind()
}

// unbind changes the live topology alone, but for an auto-delete exchange that it leaves unused.
func (e *Engine) unbind(x *exchange, to *destination, b store.Binding) {
	delete(to.bindings, b)
	x.router.Unbind(routeOf(b), to)
	x.vhost.bindings--
	x.rebind()
	if x.bound[to]--; x.bound[to] == 0 {
		delete(x.bound, to)
	}
	if x.AutoDelete && len(x.bound) == 0 && e.phase == serving && e.role == leader {
		e.deleteExchange(x)
	}
}

// unbindAll is for a destination that is being deleted.
func (e *Engine) unbindAll(v *vhost, to *destination) {
	for b := range to.bindings {
		e.unbind(v.exchanges[b.Exchange], to, b)
	}
}

// recordBinding appends the making or removal of a binding, if home has both of its ends.
func (e *Engine) recordBinding(x *exchange, to *destination, b store.Binding, made bool) {
	forQueue, forExchange := store.AppendUnbind, store.AppendUnbindExchange
	if made {
		forQueue, forExchange = store.AppendBind, store.AppendBindExchange
	}
	switch {
	case !x.recorded:
	case to.asQueue != nil && to.asQueue.recorded:
		e.append(e.home, forQueue(e.entry[:0], to.asQueue.ID, b), nil)
	case to.asExchange != nil && to.asExchange.recorded:
		e.append(e.home, forExchange(e.entry[:0], to.asExchange.ExchangeName, b), nil)
	}
}

func (e *Engine) addBinding(x *exchange, to *destination, key string, arguments wire.Table) *wire.Exception {
	b, err := bindingOf(x.Name, key, arguments)
	if err == nil && x.Type == "headers" {
		err = route.CheckHeadersBinding(arguments)
	}
	if err != nil || to.has(b) {
		return err
	}
	if e.role == follower {
		return errForHome
	}
	if x.vhost.bindings >= e.limits.Bindings {
		return x.vhost.errFull("bind to exchange", x.Name, "binding", e.limits.Bindings)
	}
	x.bind(to, b)
	e.recordBinding(x, to, b, true)
	return nil
}

func (e *Engine) removeBinding(v *vhost, to *destination, b store.Binding) *wire.Exception {
	if e.role == follower {
		return errForHome
	}
	x := v.exchanges[b.Exchange]
	e.recordBinding(x, to, b, false)
	e.unbind(x, to, b)
	return nil
}

// bindingKey gives the name of the last declared queue for an empty key, if that queue is meant.
func (ch *channel) bindingKey(queue, key string) string {
	if queue == "" && key == "" {
		return ch.lastQueue
	}
	return key
}

func (ch *channel) checkBindingNames(queue, exchange string) *wire.Exception {
	switch {
	case queue == "" && ch.lastQueue == "":
		return errNoLastQueue()
	case exchange == "":
		return errDefaultExchange()
	}
	return nil
}

func (ch *channel) bindQueue(m *wire.QueueBind) *wire.Exception {
	x := ch.session.vhost.exchanges[m.Exchange]
	q, err := ch.findQueue(m.Queue)
	switch bad := ch.checkBindingNames(m.Queue, m.Exchange); {
	case bad != nil:
		return bad
	case x == nil:
		return ch.session.vhost.errNo("exchange", m.Exchange)
	case err == nil:
		err = ch.engine.addBinding(x, &q.destination, ch.bindingKey(m.Queue, m.RoutingKey), m.Arguments)
	}
	if err == nil {
		ch.answer(m.NoWait, &wire.QueueBindOk{})
	}
	return err
}

func (ch *channel) unbindQueue(m *wire.QueueUnbind) *wire.Exception {
	b, err := bindingOf(m.Exchange, ch.bindingKey(m.Queue, m.RoutingKey), m.Arguments)
	if err = cmp.Or(ch.checkBindingNames(m.Queue, m.Exchange), err); err != nil {
		return err
	}
	vhost := ch.session.vhost
	if q := vhost.queues[cmp.Or(m.Queue, ch.lastQueue)]; q != nil && q.has(b) {
		if _, locked := ch.lookUpQueue(q.Name); locked != nil {
			return locked
		}
		if err := ch.engine.removeBinding(vhost, &q.destination, b); err != nil {
			return err
		}
	}
	ch.answer(false, &wire.QueueUnbindOk{})
	return nil
}

func (ch *channel) bindExchange(m *wire.ExchangeBind) *wire.Exception {
	vhost := ch.session.vhost
	x, to := vhost.exchanges[m.Source], vhost.exchanges[m.Destination]
	switch {
	case m.Source == "" || m.Destination == "":
		return errDefaultExchange()
	case x == nil:
		return vhost.errNo("exchange", m.Source)
	case to == nil:
		return vhost.errNo("exchange", m.Destination)
	}
	if err := ch.engine.addBinding(x, &to.destination, m.RoutingKey, m.Arguments); err != nil {
		return err
	}
	ch.answer(m.NoWait, &wire.ExchangeBindOk{})
	return nil
}

func (ch *channel) unbindExchange(m *wire.ExchangeUnbind) *wire.Exception {
	if m.Source == "" || m.Destination == "" {
		return errDefaultExchange()
	}
	b, err := bindingOf(m.Source, m.RoutingKey, m.Arguments)
	if err != nil {
		return err
	}
	vhost := ch.session.vhost
	if to := vhost.exchanges[m.Destination]; to != nil && to.has(b) {
		if err := ch.engine.removeBinding(vhost, &to.destination, b); err != nil {
			return err
		}
	}
	ch.answer(m.NoWait, &wire.ExchangeUnbindOk{})
	return nil
}

// destinationOf returns one with no bindings for what does not exist.
func (v *vhost) destinationOf(item admin.Item) *destination {
	if q := v.queues[item.Name]; q != nil && item.Section == admin.QueueSection {
		return &q.destination
	} else if x := v.exchanges[item.Name]; x != nil && item.Section == admin.ExchangeSection {
		return &x.destination
	}
	return &destination{}
}

func (d *destination) lasting() bool {
	if d.asQueue != nil {
		return d.asQueue.Lasting()
	}
	return !d.asExchange.Transient
}

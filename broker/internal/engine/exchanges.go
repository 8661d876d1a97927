package engine

import (
	"strings"

	"github.com/warrenmq/warren/broker/internal/route"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

const reservedPrefix = "amq."

func errDefaultExchange() *wire.Exception {
	return wire.Errorf(wire.AccessRefused, "operation not permitted on the default exchange")
}

func errReservedName(kind, name string) *wire.Exception {
	return wire.Errorf(wire.AccessRefused, "%s name '%s' contains reserved prefix 'amq.*'", kind, name)
}

func (ch *channel) declareExchange(m *wire.ExchangeDeclare) *wire.Exception {
	var err *wire.Exception
	switch x := ch.session.vhost.exchanges[m.Exchange]; {
	case m.Exchange == "":
		err = errDefaultExchange()
	case m.Passive && x == nil:
		err = ch.session.vhost.errNo("exchange", m.Exchange)
	case m.Passive:
	case x == nil:
		err = ch.createExchange(m)
	default:
		err = x.checkEquivalent(m)
	}
	if err == nil {
		ch.answer(m.NoWait, &wire.ExchangeDeclareOk{})
	}
	return err
}

func (x *exchange) checkEquivalent(m *wire.ExchangeDeclare) *wire.Exception {
	same := equivalence{of: x}
	compare(&same, "type", m.Type, x.Type)
	compare(&same, "durable", m.Durable, x.durable)
	compare(&same, "auto_delete", m.AutoDelete, x.AutoDelete)
	compare(&same, "internal", m.Internal, x.Internal)
	if same.err != nil {
		return same.err
	}
	return refuse(m.Arguments, refusedExchangeArguments, "exchange")
}

func (ch *channel) createExchange(m *wire.ExchangeDeclare) *wire.Exception {
	switch _, known := route.New[*liveQueue](m.Type); {
	case m.Type == "headers":
		return notBuilt("headers exchanges")
	case !known:
		return wire.Errorf(wire.CommandInvalid, "unknown exchange type '%s'", m.Type)
	case strings.HasPrefix(m.Exchange, reservedPrefix):
		return errReservedName("exchange", m.Exchange)
	}
	if err := refuse(m.Arguments, refusedExchangeArguments, "exchange"); err != nil {
		return err
	}
	arguments, err := encodeArguments(m.Arguments)
	if err != nil {
		return err
	}
	e, vhost := ch.engine, ch.session.vhost
	definition := store.Exchange{
		ExchangeName: store.ExchangeName{Vhost: vhost.name, Name: m.Exchange},
		Type:         m.Type, AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: arguments,
	}
	vhost.addExchange(definition, m.Durable)
	if m.Durable {
		e.append(e.home, store.AppendExchange(e.entry[:0], definition), nil)
	}
	e.applyExchangePolicy(vhost.exchanges[m.Exchange], ch.vetted.policies)
	return nil
}

func (ch *channel) deleteExchange(m *wire.ExchangeDelete) *wire.Exception {
	vhost := ch.session.vhost
	switch x := vhost.exchanges[m.Exchange]; {
	case m.Exchange == "":
		return errDefaultExchange()
	case strings.HasPrefix(m.Exchange, reservedPrefix):
		return wire.Errorf(wire.AccessRefused, "deletion of system %s not allowed", vhost.describe("exchange", m.Exchange))
	case x == nil:
	case m.IfUnused && len(x.bound) > 0:
		return wire.Errorf(wire.PreconditionFailed, "%v in use", x)
	default:
		ch.engine.deleteExchange(x)
	}
	ch.answer(m.NoWait, &wire.ExchangeDeleteOk{})
	return nil
}

func (ch *channel) binding(exchange, queue, key string, table wire.Table) (store.Binding, *wire.Exception) {
	if exchange == "" {
		return store.Binding{}, errDefaultExchange()
	}
	if queue == "" && key == "" {
		key = ch.lastQueue
	}
	arguments, err := encodeArguments(table)
	return store.Binding{Exchange: exchange, Key: key, Arguments: arguments}, err
}

func (ch *channel) bindQueue(m *wire.QueueBind) *wire.Exception {
	binding, err := ch.binding(m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
	if err != nil {
		return err
	}
	e, x := ch.engine, ch.session.vhost.exchanges[m.Exchange]
	q, err := ch.findQueue(m.Queue)
	switch {
	case x == nil:
		return ch.session.vhost.errNo("exchange", m.Exchange)
	case err != nil:
		return err
	case x.router == nil:
		return notBuilt(x.Type + " exchanges")
	}
	if _, exists := q.bindings[binding]; !exists {
		x.bind(q, binding)
		if e.stores(x, q) {
			e.append(e.home, store.AppendBind(e.entry[:0], q.ID, binding), nil)
		}
	}
	ch.answer(m.NoWait, &wire.QueueBindOk{})
	return nil
}

func (ch *channel) unbindQueue(m *wire.QueueUnbind) *wire.Exception {
	binding, err := ch.binding(m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
	if err != nil {
		return err
	}
	q, err := ch.lookUpQueue(m.Queue)
	if err != nil {
		return err
	}
	if e := ch.engine; q != nil {
		if _, exists := q.bindings[binding]; exists {
			if e.stores(q.vhost.exchanges[m.Exchange], q) {
				e.append(e.home, store.AppendUnbind(e.entry[:0], q.ID, binding), nil)
			}
			e.unbind(q, binding)
		}
	}
	ch.answer(false, &wire.QueueUnbindOk{})
	return nil
}

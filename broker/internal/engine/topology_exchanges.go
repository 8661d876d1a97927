package engine

import (
	"strings"

	"github.com/warrenmq/warren/broker/internal/route"
	"github.com/warrenmq/warren/broker/internal/settings"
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
	_, known := route.New[*destination](m.Type)
	switch x := ch.session.vhost.exchanges[m.Exchange]; {
	case !known && !m.Passive:
		err = wire.Errorf(wire.PreconditionFailed, "unknown exchange type '%s'", m.Type)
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
	same := settings.Equivalence{Of: x}
	settings.Compare(&same, "type", m.Type, x.Type)
	settings.Compare(&same, "durable", m.Durable, !x.Transient)
	settings.Compare(&same, "auto_delete", m.AutoDelete, x.AutoDelete)
	settings.Compare(&same, "internal", m.Internal, x.Internal)
	same.ExchangeArguments(m.Arguments, decodeArguments(x.Arguments))
	return same.Err
}

func (ch *channel) createExchange(m *wire.ExchangeDeclare) *wire.Exception {
	if strings.HasPrefix(m.Exchange, reservedPrefix) {
		return errReservedName("exchange", m.Exchange)
	}
	if err := settings.CheckExchange(m.Arguments, ch.session.vhost.describe("exchange", m.Exchange)); err != nil {
		return err
	}
	arguments, err := encodeArguments(m.Arguments)
	if err != nil {
		return err
	}
	e, vhost := ch.engine, ch.session.vhost
	if e.role == follower {
		return errForHome
	}
	if len(vhost.exchanges) >= e.limits.Exchanges {
		return vhost.errFull("declare exchange", m.Exchange, "exchange", e.limits.Exchanges)
	}
	definition := store.Exchange{
		ExchangeName: store.ExchangeName{Vhost: vhost.name, Name: m.Exchange},
		Type:         m.Type, AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: arguments, Transient: !m.Durable,
	}
	x := vhost.addExchange(definition)
	if x.recorded = m.Durable || e.shares; x.recorded {
		e.append(e.home, store.AppendExchange(e.entry[:0], definition), nil)
	}
	e.applyExchangePolicy(x, ch.declaring.policies)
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
	case ch.engine.role == follower:
		return errForHome
	default:
		ch.engine.deleteExchange(x)
	}
	ch.answer(m.NoWait, &wire.ExchangeDeleteOk{})
	return nil
}

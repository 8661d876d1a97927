package engine

import (
	"cmp"
	"maps"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/convert"
	"github.com/warrenmq/warren/broker/internal/route"
	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/validate"
	"github.com/warrenmq/warren/broker/internal/wire"
)

func exchangeItem(vhost, name string) admin.Item {
	return admin.Item{Section: admin.ExchangeSection, Vhost: vhost, Name: lineBreaks.Replace(name)}
}

func queueItem(vhost, name string) admin.Item {
	return admin.Item{Section: admin.QueueSection, Vhost: vhost, Name: lineBreaks.Replace(name)}
}

func (im *importer) prepareTopology(d admin.Definitions) {
	for name, x := range distinct(im, d.Exchanges, func(x admin.Exchange) admin.Item { return exchangeItem(x.Vhost, x.Name) }) {
		im.addExchangeItem(name, x)
	}
	for name, q := range distinct(im, d.Queues, func(q admin.DefinedQueue) admin.Item { return queueItem(q.Vhost, q.Name) }) {
		im.addQueueItem(name, q)
	}
	for _, b := range d.Bindings {
		im.addBindingItem(b)
	}
}

// importedArguments holds them to what a client could send.
func importedArguments(plain admin.Table) (wire.Table, store.Arguments, error) {
	if len(plain) == 0 {
		return wire.Table{}, "", nil
	}
	table, err := convert.WireTable("arguments", plain)
	encoded, _ := encodeArguments(table) // it has just been decoded
	if len(encoded) > maxAdminFrameBytes {
		err = admin.ErrInvalid.Errorf("the arguments take more than %d bytes; shorten them", maxAdminFrameBytes)
	}
	return table, encoded, err
}

// declaring returns a channel of a client that is on no node, so that the masters of mirrored queues are spread.
func (im *importer) declaring(name admin.Item) *channel {
	ch := &channel{engine: im.Engine, session: &Session{engine: im.Engine, vhost: im.vhosts[name.Vhost]}}
	ch.declaring.name, ch.declaring.policies = name.Name, im.drafts[name.Vhost].found[name.Name]
	return ch
}

func asError(refusal *wire.Exception) error {
	if refusal == nil {
		return nil
	}
	return refusal
}

func invalid(refusal *wire.Exception) assessment {
	return wrong("%s; correct or remove that", refusal.Detail)
}

// keeping is the assessment of a queue or an exchange that exists.
func keeping(difference *wire.Exception) assessment {
	if difference == nil {
		return assessment{outcome: itemUnchanged}
	}
	return itemUnchanged.warn("it exists and is left as it is, though it differs (%s); to change it, delete it and import again", difference.Detail)
}

func (im *importer) addExchangeItem(name admin.Item, x admin.Exchange) {
	switch _, known := route.New[*destination](x.Type); {
	case name.Name == "" || strings.HasPrefix(name.Name, reservedPrefix): // a broker's own
		return
	case !known && strings.HasPrefix(x.Type, "x-"):
		im.skip(name, unsupported("Warren has no exchanges of type '%.80s'; use direct, fanout, topic or headers", x.Type))
		return
	case !known:
		im.skip(name, wrong("its type cannot be %.80q; use direct, fanout, topic or headers", x.Type))
		return
	}
	arguments, _, flaw := importedArguments(x.Arguments)
	m := &wire.ExchangeDeclare{Exchange: name.Name, Type: x.Type, Durable: x.Durable, AutoDelete: x.AutoDelete, Internal: x.Internal, Arguments: arguments}
	d := im.draft(x.Vhost)
	d.names = append(d.names, name.Name)
	im.add(name, cmp.Or(validate.Name("name of an exchange", name.Name), flaw), within(x.Vhost, func(f *forecast) assessment {
		v := f.vhost(x.Vhost)
		if refusal := settings.CheckExchange(arguments, "this exchange"); refusal != nil {
			return invalid(refusal)
		} else if old := v.exchanges[name.Name]; old != nil {
			return keeping(old.checkEquivalent(m))
		}
		f.types[name] = x.Type
		return f.addWithin(name.Section, x.Vhost, max(len(v.exchanges), len(systemExchanges)), f.limits.Exchanges)
	}), func() error { return asError(im.declaring(name).createExchange(m)) })
}

func (im *importer) addQueueItem(name admin.Item, q admin.DefinedQueue) {
	arguments, _, flaw := importedArguments(q.Arguments)
	kind, _ := arguments["x-queue-type"].(string)
	switch kind = cmp.Or(kind, q.Type); {
	case strings.HasPrefix(name.Name, reservedPrefix):
		im.skip(name, itemSkipped.warn("it is left out, since its name is one that a broker has made up for a client"))
		return
	case kind == "stream":
		im.skip(name, unsupported("Warren has no streams; make it a classic or a quorum queue"))
		return
	case strings.Contains(kind, "mqtt"):
		im.skip(name, unsupported("it is an MQTT client's, and Warren has no MQTT; leave it out"))
		return
	}
	d := im.draft(q.Vhost)
	d.names = append(d.names, name.Name)
	var m *wire.QueueDeclare
	im.add(name, cmp.Or(checkQueueName(name.Name), flaw), within(q.Vhost, func(f *forecast) assessment {
		v := f.vhost(q.Vhost)
		old, usual := v.queues[name.Name], cmp.Or(f.types[vhostItem(q.Vhost)], f.catalog.Vhosts[q.Vhost].DefaultQueueType, "classic")
		m = &wire.QueueDeclare{Queue: name.Name, Durable: q.Durable, AutoDelete: q.AutoDelete, Arguments: maps.Clone(arguments)}
		if kind != "" && (kind != "classic" || usual != "classic") && arguments["x-queue-type"] == nil {
			m.Arguments["x-queue-type"] = kind
		}
		giveType(usual, old, m)
		switch refusal := settings.CheckQueue(m, "this queue"); {
		case refusal != nil:
			return invalid(refusal)
		case old != nil && old.Exclusive():
			return itemUnchanged.warn("a client has an exclusive queue of that name, which is left as it is; import again once that has gone")
		case old != nil:
			return keeping(old.checkEquivalent(m))
		}
		given, _ := m.Arguments["x-queue-type"].(string)
		f.types[name] = cmp.Or(given, "classic")
		limit, changed := f.maxQueues[q.Vhost]
		if !changed {
			limit = f.limitOf(store.Grantee{Vhost: q.Vhost}, admin.MaxQueues)
		}
		return f.addWithin(name.Section, q.Vhost, len(v.queues), min(limit, f.limits.Queues))
	}), func() error {
		_, refusal := im.declaring(name).createQueue(name.Name, store.Owner{}, m)
		return asError(refusal)
	})
}

func (im *importer) addBindingItem(b admin.Binding) {
	if b.Source == "" && b.DestinationType == "queue" && b.RoutingKey == b.Destination { // which every queue has
		return
	}
	from, to := exchangeItem(b.Vhost, b.Source), queueItem(b.Vhost, b.Destination)
	if b.DestinationType == "exchange" {
		to.Section = admin.ExchangeSection
	}
	arguments, encoded, flaw := importedArguments(b.Arguments)
	if from.Name == "" || to.Name == "" {
		flaw = admin.ErrInvalid.Errorf("it has an end with no name, and the default exchange cannot be bound; name both ends")
	} else if len(b.RoutingKey) > validate.MaxNameBytes {
		flaw = admin.ErrInvalid.Errorf("its routing key has more than %d bytes; shorten it", validate.MaxNameBytes)
	}
	l := boundItem{store.Binding{Exchange: from.Name, Key: b.RoutingKey, Arguments: encoded}, to}
	im.add(admin.BindingItem(b), cmp.Or(flaw, checkDestination(b)), within(b.Vhost, func(f *forecast) assessment {
		v := f.vhost(b.Vhost)
		if missing, is := f.misses(to, from); is {
			return f.unbindable(missing)
		}
		kind := cmp.Or(f.types[from], systemExchanges[from.Name].Type)
		if x := v.exchanges[from.Name]; x != nil {
			kind = x.Type
		}
		if refusal := route.CheckHeadersBinding(arguments); refusal != nil && kind == "headers" {
			return invalid(refusal)
		} else if f.bindings[l] || v.destinationOf(to).has(l.Binding) {
			return assessment{outcome: itemUnchanged}
		}
		f.bindings[l] = true
		return f.addWithin(admin.BindingSection, b.Vhost, v.bindings, f.limits.Bindings)
	}), func() error {
		v := im.vhosts[b.Vhost]
		return asError(im.addBinding(v.exchanges[from.Name], v.destinationOf(to), b.RoutingKey, arguments))
	})
}

// unbindable is the assessment of a binding that lacks an end.
func (f *forecast) unbindable(end admin.Item) assessment {
	switch reserved := strings.HasPrefix(end.Name, reservedPrefix); {
	case reserved && end.Section == admin.QueueSection:
		return itemSkipped.warn("it is left out, since its queue was a client's temporary one")
	case reserved:
		return unsupported("Warren has no exchange '%.255s', so nothing would come through it; leave it out", end.Name)
	case f.skipped[end]:
		return unsupported("%s '%.255s' is not supported, and the binding goes with it", end.Section, end.Name)
	case end.Section == admin.QueueSection:
		return unsupported("there is no queue '%.255s', here or in the definitions; add it or, if it was a client's exclusive queue, leave the binding out", end.Name)
	}
	return absent(end)
}

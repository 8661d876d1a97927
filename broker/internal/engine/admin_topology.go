package engine

import (
	"cmp"
	"context"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/access"
	"github.com/warrenmq/warren/broker/internal/convert"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/validate"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// actor is the engine as an operator sees it who acts with a user's permissions.
type actor struct {
	operator
	user string
}

func (o operator) As(user string) admin.Client { return actor{o, user} }

func (a actor) DeclareExchange(ctx context.Context, x admin.Exchange) (created bool, err error) {
	arguments, err := convert.WireTable("arguments", x.Arguments)
	if x.Name != "" {
		err = cmp.Or(validate.Name("name of an exchange", x.Name), err)
	}
	if err != nil {
		return false, err
	}
	err = a.inSession(ctx, x.Vhost, func(r *adminSession) error {
		r.look(func(v *vhost) { created = v.exchanges[x.Name] == nil })
		return r.call(&wire.ExchangeDeclare{Exchange: x.Name, Type: x.Type, Durable: x.Durable, AutoDelete: x.AutoDelete, Internal: x.Internal, Arguments: arguments})
	})
	return created && err == nil, err
}

func (a actor) DeleteExchange(ctx context.Context, in, name string, ifUnused bool) error {
	return a.inSession(ctx, in, func(r *adminSession) error {
		var missing bool
		if r.look(func(v *vhost) { missing = name != "" && v.exchanges[name] == nil }); missing {
			return adminError(r.vhost.errNo("exchange", name))
		}
		return r.call(&wire.ExchangeDelete{Exchange: name, IfUnused: ifUnused})
	})
}

func (a actor) DeclareQueue(ctx context.Context, q admin.QueueDeclaration) (created bool, err error) {
	arguments, err := convert.WireTable("arguments", q.Arguments)
	if err = cmp.Or(checkQueueName(q.Name), err); err != nil {
		return false, err
	} else if strings.HasPrefix(q.Name, replyPseudoQueue) { // which a client may declare, to no effect
		return false, adminError(errReservedName("queue", q.Name))
	}
	err = a.inSession(ctx, q.Vhost, func(r *adminSession) error {
		r.look(func(v *vhost) {
			created, r.owner.Node = v.queues[q.Name] == nil, cmp.Or(q.Node[strings.LastIndexByte(q.Node, '@')+1:], r.owner.Node)
		})
		return r.call(&wire.QueueDeclare{Queue: q.Name, Durable: q.Durable, AutoDelete: q.AutoDelete, Arguments: arguments})
	})
	return created && err == nil, err
}

// checkQueueName also refuses a name that tidyNames would leave empty, for the broker to make one up.
func checkQueueName(name string) error {
	return cmp.Or(validate.Name("queue name", name), validate.Name("queue name", lineBreaks.Replace(name)))
}

func (a actor) PurgeQueue(ctx context.Context, vhost, name string) (int, error) {
	if err := a.mayUseQueue(ctx, access.Read, vhost, name); err != nil {
		return 0, err
	}
	return a.operator.PurgeQueue(ctx, vhost, name)
}

func (a actor) DeleteQueue(ctx context.Context, vhost, name string, only admin.DeleteConditions) (int, error) {
	if err := a.mayUseQueue(ctx, access.Configure, vhost, name); err != nil {
		return 0, err
	}
	return a.operator.DeleteQueue(ctx, vhost, name, only)
}

func (a actor) mayUseQueue(ctx context.Context, action access.Action, vhost, name string) error {
	return a.inSession(ctx, vhost, func(r *adminSession) error {
		if refusal := r.may(action, "queue", []byte(name)); refusal != nil {
			return adminError(refusal)
		}
		return nil
	})
}

func checkDestination(b admin.Binding) error {
	switch b.DestinationType {
	case "queue":
		return checkQueueName(b.Destination)
	case "exchange":
		return nil
	}
	return admin.ErrInvalid.Errorf("the destination type cannot be %.40q: use queue or exchange", b.DestinationType)
}

func (a actor) Bind(ctx context.Context, b admin.Binding) (string, error) {
	arguments, err := convert.WireTable("arguments", b.Arguments)
	if err = cmp.Or(checkDestination(b), err); err != nil {
		return "", err
	}
	var bind wire.Method = &wire.QueueBind{Queue: b.Destination, Exchange: b.Source, RoutingKey: b.RoutingKey, Arguments: arguments}
	if b.DestinationType == "exchange" {
		bind = &wire.ExchangeBind{Destination: b.Destination, Source: b.Source, RoutingKey: b.RoutingKey, Arguments: arguments}
	}
	if err := a.inSession(ctx, b.Vhost, func(r *adminSession) error { return r.call(bind) }); err != nil {
		return "", err
	}
	encoded, err := wire.EncodeTable(arguments)
	return propertiesKey(store.Binding{Key: b.RoutingKey, Arguments: store.Arguments(encoded)}), err
}

func (a actor) Unbind(ctx context.Context, b admin.Binding) error {
	if err := checkDestination(b); err != nil {
		return err
	} else if b.Source == "" {
		return adminError(errDefaultExchange())
	}
	return a.inSession(ctx, b.Vhost, func(r *adminSession) error {
		var unbind wire.Method
		if r.look(func(v *vhost) { unbind = v.unbinding(b) }); unbind == nil {
			return admin.ErrNotFound.Errorf("no binding '%s' from %s to %s '%s'", b.PropertiesKey, r.vhost.describe("exchange", b.Source), b.DestinationType, b.Destination)
		}
		return r.call(unbind)
	})
}

// unbinding returns the method that removes a binding, or nil if there is none with that key.
func (v *vhost) unbinding(b admin.Binding) wire.Method {
	to := v.destinationOf(admin.Item{Section: admin.Section(b.DestinationType), Name: b.Destination})
	for found := range to.bindings {
		switch {
		case found.Exchange != b.Source || !admin.SamePropertiesKey(propertiesKey(found), b.PropertiesKey):
		case to.asQueue != nil:
			return &wire.QueueUnbind{Queue: b.Destination, Exchange: b.Source, RoutingKey: found.Key, Arguments: decodeArguments(found.Arguments)}
		default:
			return &wire.ExchangeUnbind{Destination: b.Destination, Source: b.Source, RoutingKey: found.Key, Arguments: decodeArguments(found.Arguments)}
		}
	}
	return nil
}

package sweep_test

import (
	"fmt"

	"github.com/warrenmq/warren/broker/internal/store"
)

const maxQueues = 4

// define changes the definitions, in a way that the engine would allow.
func (e *active) define() {
	vhost := pick(e.random, []string{"/", "/", "other"})
	if !e.ahead.vhosts[vhost] {
		e.write(store.AppendVhost(nil, store.Vhost{Name: vhost}), nil, func(m *model) { m.vhosts[vhost] = true })
	}
	switch choice := e.random.IntN(16); {
	case choice == 0 && vhost != "/":
		e.write(store.AppendDeleteVhost(nil, vhost), nil, func(m *model) { m.deleteVhost(vhost) })
	case choice < 6 && len(e.ahead.queues) < maxQueues:
		e.declare(vhost)
	case choice < 3:
		id := pick(e.random, e.ahead.queues).ID
		e.write(store.AppendDeleteQueue(nil, id), nil, func(m *model) { m.deleteQueue(id) })
	case choice < 8:
		e.defineUser(store.Grantee{Vhost: vhost, User: pick(e.random, []string{"u", "v"})})
	case choice < 11:
		e.defineExchange(e.someExchange(vhost))
	default:
		e.bind(pick(e.random, e.someQueues()))
	}
}

// declare ends the name with the id, as the store does for a queue that it recovers.
func (e *active) declare(vhost string) {
	id := e.ahead.lastQueue + 1
	q := store.QueueDefinition{ID: id, Vhost: vhost, Name: fmt.Sprint("q.", id), AutoDelete: e.oneIn(2)}
	e.write(store.AppendQueue(nil, q), nil, func(m *model) { m.declare(q) })
}

func (e *active) defineUser(g store.Grantee) {
	text := fmt.Sprint(e.random.IntN(100))
	switch _, exists := e.ahead.passwords[g.User]; {
	case !exists || e.oneIn(4):
		e.write(store.AppendUser(nil, store.User{Name: g.User, PasswordHash: []byte(text)}), nil, func(m *model) { m.passwords[g.User] = text })
	case e.oneIn(3):
		e.write(store.AppendDeleteUser(nil, g.User), nil, func(m *model) { m.deleteUser(g.User) })
	default:
		permission := store.Permission{Read: text}
		e.write(store.AppendPermission(nil, g, permission), nil, func(m *model) { m.permissions[g] = permission })
	}
}

func (e *active) someExchange(vhost string) store.ExchangeName {
	return store.ExchangeName{Vhost: vhost, Name: pick(e.random, []string{"x", "y"})}
}

func (e *active) needExchange(name store.ExchangeName) {
	if _, exists := e.ahead.exchanges[name]; !exists {
		x := store.Exchange{ExchangeName: name, Type: "topic", Internal: e.oneIn(2)}
		e.write(store.AppendExchange(nil, x), nil, func(m *model) { m.exchanges[name] = x })
	}
}

func (e *active) someBinding(vhost string) store.Binding {
	source := e.someExchange(vhost)
	e.needExchange(source)
	return store.Binding{Exchange: source.Name, Key: pick(e.random, []string{"k", "l"})}
}

func (e *active) defineExchange(name store.ExchangeName) {
	e.needExchange(name)
	b := store.ExchangeBinding{To: name, Binding: e.someBinding(name.Vhost)}
	switch _, bound := e.ahead.links[b]; {
	case e.oneIn(3):
		e.write(store.AppendDeleteExchange(nil, name), nil, func(m *model) { m.deleteExchange(name) })
	case bound:
		e.write(store.AppendUnbindExchange(nil, name, b.Binding), nil, func(m *model) { delete(m.links, b) })
	default:
		e.write(store.AppendBindExchange(nil, name, b.Binding), nil, func(m *model) { m.links[b] = struct{}{} })
	}
}

func (e *active) bind(q *queue) {
	id, b := q.ID, e.someBinding(q.Vhost)
	if _, bound := q.bindings[b]; bound {
		e.write(store.AppendUnbind(nil, id, b), nil, func(m *model) { delete(m.queue(id).bindings, b) })
	} else {
		e.write(store.AppendBind(nil, id, b), nil, func(m *model) { m.queue(id).bindings[b] = struct{}{} })
	}
}

package engine

import (
	"fmt"
	"sync/atomic"

	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/queue"
	"github.com/warrenmq/warren/broker/internal/route"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// systemExchanges are in every virtual host, and so need no entries.
var systemExchanges = map[string]store.Exchange{
	"amq.direct":         {Type: "direct"},
	"amq.fanout":         {Type: "fanout"},
	"amq.topic":          {Type: "topic"},
	"amq.headers":        {Type: "headers"},
	"amq.match":          {Type: "headers"},
	"amq.rabbitmq.trace": {Type: "topic", Internal: true},
}

type vhost struct {
	name      string
	policies  atomic.Pointer[policy.Set] // changed under the lock
	exchanges map[string]*exchange
	queues    map[string]*liveQueue
}

type exchange struct {
	store.Exchange
	vhost   *vhost
	durable bool
	policy  policy.Applied
	router  route.Router[*liveQueue] // nil for a type that cannot be bound to
	bound   map[*liveQueue]int       // how many bindings each has here
}

type liveQueue struct {
	store.QueueDefinition
	*queue.Queue
	vhost    *vhost
	volume   *volume
	durable  bool     // as declared: an exclusive queue is on scratch all the same
	owner    *Session // of an exclusive queue
	bindings map[store.Binding]struct{}
	deleted  bool
	policy   policy.Applied
	unacked  int

	consumers ring
	reach     int // the sum of the consumers'
	pace      queue.Pace
	removed   []store.Span // to be appended at the next flush

	touched, watched bool
	routing          uint64 // the last that matched it
}

func (x *exchange) String() string  { return x.vhost.describe("exchange", x.Name) }
func (q *liveQueue) String() string { return q.vhost.describe("queue", q.Name) }

func (v *vhost) describe(kind, name string) string {
	return fmt.Sprintf("%s '%s' in vhost '%s'", kind, name, v.name)
}

func (v *vhost) errNo(kind, name string) *wire.Exception {
	return wire.Errorf(wire.NotFound, "no %s", v.describe(kind, name))
}

func (e *Engine) loadTopology() error {
	stored := e.home.Store
	e.vhosts = make(map[string]*vhost, len(stored.Vhosts))
	for name := range stored.Vhosts {
		e.addVhost(name)
	}
	for _, definition := range stored.Exchanges {
		e.vhosts[definition.Vhost].addExchange(definition, true)
	}
	for _, s := range stored.Queues {
		v := e.vhosts[s.Vhost]
		q := v.addQueue(s.QueueDefinition, e.home, &s.Index)
		q.durable = true
		for binding := range s.Bindings {
			x := v.exchanges[binding.Exchange]
			if x == nil || x.router == nil {
				return fmt.Errorf("%v is bound to exchange '%s', which this Warren cannot route by: upgrade this node", q, binding.Exchange)
			}
			x.bind(q, binding)
		}
	}
	return nil
}

func (e *Engine) addVhost(name string) {
	v := &vhost{name: name, exchanges: map[string]*exchange{}, queues: map[string]*liveQueue{}}
	e.vhosts[name] = v
	for exchangeName, definition := range systemExchanges {
		definition.ExchangeName = store.ExchangeName{Vhost: name, Name: exchangeName}
		v.addExchange(definition, true)
	}
}

func (v *vhost) addExchange(definition store.Exchange, durable bool) {
	router, _ := route.New[*liveQueue](definition.Type)
	v.exchanges[definition.Name] = &exchange{Exchange: definition, vhost: v, durable: durable, router: router, bound: map[*liveQueue]int{}}
}

func (v *vhost) addQueue(definition store.QueueDefinition, on *volume, index queue.Index) *liveQueue {
	q := &liveQueue{QueueDefinition: definition, Queue: queue.New(index), vhost: v, volume: on, bindings: map[store.Binding]struct{}{}}
	v.queues[q.Name] = q
	return q
}

func (x *exchange) bind(q *liveQueue, binding store.Binding) {
	q.bindings[binding] = struct{}{}
	x.router.Bind(binding.Key, q)
	x.bound[q]++
}

// stores reports whether a binding between the two outlives this activation.
func (e *Engine) stores(x *exchange, q *liveQueue) bool { return x.durable && q.volume == e.home }

// unbind changes the live topology alone, but for an auto-delete exchange that it leaves unused.
func (e *Engine) unbind(q *liveQueue, binding store.Binding) {
	x := q.vhost.exchanges[binding.Exchange]
	delete(q.bindings, binding)
	x.router.Unbind(binding.Key, q)
	if x.bound[q]--; x.bound[q] == 0 {
		delete(x.bound, q)
	}
	if x.AutoDelete && len(x.bound) == 0 && e.phase == serving {
		e.deleteExchange(x)
	}
}

func (e *Engine) deleteExchange(x *exchange) {
	for q := range x.bound {
		for binding := range q.bindings {
			if binding.Exchange == x.Name {
				delete(q.bindings, binding)
			}
		}
	}
	delete(x.vhost.exchanges, x.Name)
	if x.durable {
		e.append(e.home, store.AppendDeleteExchange(e.entry[:0], x.ExchangeName), nil)
	}
}

func (e *Engine) deleteQueue(q *liveQueue) {
	q.deleted = true
	delete(q.vhost.queues, q.Name)
	if q.owner != nil {
		delete(q.owner.exclusive, q)
	}
	e.append(q.volume, store.AppendDeleteQueue(e.entry[:0], q.ID), nil)
	for binding := range q.bindings {
		e.unbind(q, binding)
	}
	for len(q.consumers.members) > 0 {
		c := q.consumers.members[0]
		e.cancel(c)
		if c.channel.session.client.CancelNotices {
			c.channel.reply(&wire.BasicCancel{ConsumerTag: c.tag, NoWait: true}, afterBarrier)
		}
	}
}

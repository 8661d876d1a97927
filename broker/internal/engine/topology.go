package engine

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/queue"
	"github.com/warrenmq/warren/broker/internal/route"
	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
	"github.com/warrenmq/warren/replicate"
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
	name        string
	policies    atomic.Pointer[policy.Set] // changed under the lock
	exchanges   map[string]*exchange
	queues      map[string]*liveQueue
	replyQueues map[string]*liveQueue // those behind direct reply-to
	bindings    int
}

type exchange struct {
	store.Exchange
	destination
	vhost     *vhost
	durable   bool
	policy    policy.Applied
	alternate string
	router    route.Router[*destination]
	bound     map[*destination]int // how many bindings each has here
}

type liveQueue struct {
	store.QueueDefinition
	*queue.Queue
	destination
	vhost      *vhost
	volume     *volume
	durable    bool     // as declared: an exclusive queue is on scratch all the same
	owner      *Session // of an exclusive queue
	forReplies bool
	deleted    bool
	policy     policy.Applied
	settings   settings.Queue
	unacked    int

	consumers ring
	ranks     []*rank   // the same consumers, by falling priority
	single    *consumer // the active one, if only one may be
	reach     int       // the sum of the consumers'
	pace      queue.Pace

	// Outcomes to be appended at the next flush.
	removed  []store.Span
	returned []store.Item
	counted  replicate.Mark // of the last entry for returned

	upkeep   reminder      // touches it for the next deadline
	lastUsed time.Duration // of uptime
	overdue  bool          // see prune
	letters  int           // that wait to be forwarded
	parked   parked
	// unreadable are the messages that wait for a good copy.
	unreadable []unreadable

	touched, watched bool
}

func (x *exchange) String() string  { return x.vhost.describe("exchange", x.Name) }
func (q *liveQueue) String() string { return q.vhost.describe("queue", q.Name) }

func (v *vhost) describe(kind, name string) string {
	return fmt.Sprintf("%s '%s' in vhost '%s'", kind, name, v.name)
}

func (v *vhost) errNo(kind, name string) *wire.Exception {
	return wire.Errorf(wire.NotFound, "no %s", v.describe(kind, name))
}

// errFull refuses one more of a kind of thing.
func (v *vhost) errFull(action, name, kind string, limit int) *wire.Exception {
	return wire.Errorf(wire.PreconditionFailed, "cannot %s '%s': %s limit in vhost '%s' (%d) is reached", action, name, kind, v.name, limit)
}

func (e *Engine) loadTopology() error {
	stored := e.home.Store
	e.vhosts = make(map[string]*vhost, len(stored.Vhosts))
	for name := range stored.Vhosts {
		e.addVhost(name)
	}
	for _, definition := range stored.Exchanges {
		if x := e.vhosts[definition.Vhost].addExchange(definition, true); x.router == nil {
			return fmt.Errorf("%v is of type '%s', which this Warren cannot route by: upgrade this node", x, x.Type)
		}
	}
	for b := range stored.ExchangeBindings {
		v := e.vhosts[b.To.Vhost]
		v.exchanges[b.Exchange].bind(&v.exchanges[b.To.Name].destination, b.Binding)
	}
	for _, s := range stored.Queues {
		v := e.vhosts[s.Vhost]
		q := e.loadQueue(v, e.home, s.QueueDefinition, &s.Index)
		q.durable, v.queues[q.Name] = true, q
		for b := range s.Bindings {
			v.exchanges[b.Exchange].bind(&q.destination, b)
		}
	}
	return nil
}

func (e *Engine) addVhost(name string) {
	v := &vhost{name: name, exchanges: map[string]*exchange{}, queues: map[string]*liveQueue{}, replyQueues: map[string]*liveQueue{}}
	e.vhosts[name] = v
	for exchangeName, definition := range systemExchanges {
		definition.ExchangeName = store.ExchangeName{Vhost: name, Name: exchangeName}
		v.addExchange(definition, true)
	}
}

func (v *vhost) addExchange(definition store.Exchange, durable bool) *exchange {
	router, _ := route.New[*destination](definition.Type)
	x := &exchange{Exchange: definition, vhost: v, durable: durable, router: router, bound: map[*destination]int{}}
	x.destination = destination{asExchange: x}
	v.exchanges[x.Name] = x
	return x
}

func (e *Engine) loadQueue(v *vhost, on *volume, definition store.QueueDefinition, index *store.Index) *liveQueue {
	q := &liveQueue{QueueDefinition: definition, Queue: queue.New(index), vhost: v, volume: on, settings: plainSettings}
	q.destination = destination{asQueue: q}
	q.upkeep.work = func() { e.touch(q) }
	return q
}

// newQueue gives a definition its id and appends it. The caller must list the queue in v.
func (e *Engine) newQueue(v *vhost, on *volume, definition store.QueueDefinition) *liveQueue {
	on.lastQueueID++
	definition.ID, definition.Vhost = on.lastQueueID, v.name
	e.append(on, store.AppendQueue(e.entry[:0], definition), nil)
	q := e.loadQueue(v, on, definition, &store.Index{})
	q.watch()
	return q
}

func (e *Engine) deleteExchange(x *exchange) {
	for to := range x.bound {
		for b := range to.bindings {
			if b.Exchange == x.Name {
				delete(to.bindings, b)
				x.vhost.bindings--
			}
		}
	}
	delete(x.vhost.exchanges, x.Name)
	if x.durable {
		e.append(e.home, store.AppendDeleteExchange(e.entry[:0], x.ExchangeName), nil)
	}
	e.unbindAll(x.vhost, &x.destination)
}

func (e *Engine) deleteQueue(q *liveQueue) {
	q.deleted = true
	delete(q.vhost.queues, q.Name)
	delete(q.vhost.replyQueues, q.Name)
	if q.owner != nil {
		delete(q.owner.exclusive, q)
	}
	e.forget(&q.upkeep)
	e.append(q.volume, store.AppendDeleteQueue(e.entry[:0], q.ID), nil)
	e.unbindAll(q.vhost, &q.destination)
	for len(q.consumers.members) > 0 {
		c := q.consumers.members[0]
		e.cancel(c)
		if c.channel.session.client.CancelNotices {
			c.channel.reply(&wire.BasicCancel{ConsumerTag: c.tag, NoWait: true}, afterBarrier)
		}
	}
}

package engine

import (
	"fmt"
	"sync/atomic"

	"github.com/warrenmq/warren/broker/internal/policy"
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
	name        string
	policies    atomic.Pointer[policy.Set] // changed under the lock
	exchanges   map[string]*exchange
	queues      map[string]*liveQueue
	replyQueues map[string]*liveQueue // those behind direct reply-to
	bindings    int
	rebinds     uint64 // numbers the revisions of its exchanges

	tally, defaultExchange tally
}

type exchange struct {
	store.Exchange
	destination
	vhost     *vhost
	recorded  bool // on home
	policy    policy.Applied
	alternate string
	router    route.Router[*destination]
	bound     map[*destination]int // how many bindings each has here
	tally     tally
	// revision changes with its bindings, and rebound says so.
	revision uint64
	rebound  broadcast
}

func (x *exchange) String() string { return x.vhost.describe("exchange", x.Name) }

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

// loadTopology leaves every queue away, for takeOverHome to claim.
func (e *Engine) loadTopology(stored *store.Store) error {
	for name := range stored.Vhosts {
		e.addVhost(name)
	}
	for _, definition := range stored.Exchanges {
		if err := e.vhosts[definition.Vhost].loadExchange(definition); err != nil {
			return err
		}
	}
	for b := range stored.ExchangeBindings {
		v := e.vhosts[b.To.Vhost]
		v.exchanges[b.Exchange].bind(&v.exchanges[b.To.Name].destination, b.Binding)
	}
	for _, s := range stored.Queues {
		if s.Hidden() {
			continue
		}
		v := e.vhosts[s.Vhost]
		q := e.listQueue(v, s.QueueDefinition)
		q.recorded = true
		for b := range s.Bindings {
			v.exchanges[b.Exchange].bind(&q.destination, b)
		}
	}
	return nil
}

func (v *vhost) loadExchange(definition store.Exchange) error {
	x := v.addExchange(definition)
	if x.recorded = true; x.router == nil {
		return fmt.Errorf("%v is of type '%s', which this Warren cannot route by: upgrade this node", x, x.Type)
	}
	return nil
}

func (e *Engine) addVhost(name string) {
	v := &vhost{name: name, exchanges: map[string]*exchange{}, queues: map[string]*liveQueue{}, replyQueues: map[string]*liveQueue{}}
	e.vhosts[name] = v
	for exchangeName, definition := range systemExchanges {
		definition.ExchangeName = store.ExchangeName{Vhost: name, Name: exchangeName}
		v.addExchange(definition).recorded = true
	}
}

func (v *vhost) addExchange(definition store.Exchange) *exchange {
	router, _ := route.New[*destination](definition.Type)
	x := &exchange{Exchange: definition, vhost: v, router: router, bound: map[*destination]int{}}
	x.destination = destination{asExchange: x}
	v.exchanges[x.Name] = x
	x.rebind()
	return x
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
	x.rebind()
	e.relinkFor(x.policy)
	if x.recorded && e.role == leader {
		e.append(e.home, store.AppendDeleteExchange(e.entry[:0], x.ExchangeName), nil)
	}
	e.unbindAll(x.vhost, &x.destination)
}

// dropVhost follows the entry that has removed it from home.
func (e *Engine) dropVhost(v *vhost) (evicted []*Session) {
	evicted = e.evict(fmt.Sprintf("vhost '%s' is deleted", v.name), func(s *Session) bool { return s.vhost == v && s.guest == nil })
	for _, q := range v.queues {
		e.dropQueue(q)
	}
	e.dropTransits(v.name)
	for what := range events {
		e.departed.counts[what] += v.tally.count(what)
	}
	delete(e.vhosts, v.name)
	e.relink()
	return evicted
}

func encodeArguments(arguments wire.Table) (store.Arguments, *wire.Exception) {
	fields, err := wire.EncodeTable(arguments)
	if err != nil {
		return "", wire.Errorf(wire.InternalError, "encode arguments: %v", err)
	}
	return store.Arguments(fields), nil
}

// decodeArguments undoes encodeArguments.
func decodeArguments(arguments store.Arguments) wire.Table {
	table, err := wire.DecodeTable([]byte(arguments))
	if err != nil {
		panic(err)
	}
	return table
}

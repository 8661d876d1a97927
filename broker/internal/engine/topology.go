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

type liveQueue struct {
	store.QueueDefinition
	*queue.Queue
	destination
	vhost      *vhost
	volume     *volume  // that it is on, or would be if it were not away
	owner      *Session // of an exclusive queue, on that session's node
	recorded   bool     // its definition is on home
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
	// dispatched is for the links that watch its demand.
	dispatched broadcast

	// Outcomes to be appended at the next flush.
	removed  []store.Span
	returned []store.Item
	counted  replicate.Mark // of the last entry for returned, or for a run of keys

	upkeep   reminder      // touches it for the next deadline
	lastUsed time.Duration // of uptime
	overdue  bool          // see prune
	letters  int           // that wait to be forwarded
	parked   parked
	// unreadable are the messages that wait for a good copy.
	unreadable []unreadable

	// receipts run ahead of the commit. arriving is for the guest's publish that is being deposited.
	receipts store.Receipts
	arriving store.Receipt
	// keys is nil until it has had one to deduplicate by. duplicates counts what this engine has dropped.
	keys       *queue.Keys
	duplicates uint64
	// deserted is set when an auto-delete queue's last consumer has gone with a link.
	deserted bool

	// away is set while another engine has its messages. Before it leaves it is paused, and
	// hands nothing out. It is then sealed, and away too, until the move is made or given up.
	away, paused, sealed bool
	remote               remoteState
	placement            queuePlacement
	// tap is set if this is no queue, but stands in for one in what came through that tap.
	tap *tap

	touched, watched bool
	tally            tally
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

// noMessages is what a front has of a queue that is away. Nothing changes it.
var noMessages = queue.New(&store.Index{})

// awayQueue returns one that this engine has no messages of.
func (e *Engine) awayQueue(v *vhost, definition store.QueueDefinition) *liveQueue {
	q := &liveQueue{QueueDefinition: definition, Queue: noMessages, vhost: v, volume: e.home, settings: plainSettings, away: true}
	if e.role != master && !q.Lasting() {
		q.volume = e.scratch
	}
	q.destination = destination{asQueue: q}
	q.upkeep.work = func() { e.touch(q) }
	return q
}

func (e *Engine) listQueue(v *vhost, definition store.QueueDefinition) *liveQueue {
	q := e.awayQueue(v, definition)
	v.queues[q.Name], e.queues[q.ID] = q, q
	return q
}

// claim makes a queue this engine's, as its volume's store has it now.
func (e *Engine) claim(q *liveQueue) {
	index := &q.volume.Store.Queues[q.ID].Index
	q.Queue, q.receipts, q.away, q.sealed = queue.New(index), index.Receipts.Fork(), false, false
	if q.lastUsed = e.uptime; index.HasKeys() {
		q.keys = queue.NewKeys(index)
	}
	if len(q.volume.Store.Skipped) > 0 { // a run may have the keys of messages in those blocks
		q.forgetKeys()
	}
	e.touch(q)
}

// claimNew is claim for a queue whose declaration has just been appended to its volume.
func (e *Engine) claimNew(q *liveQueue) {
	q.Queue, q.away = queue.New(&store.Index{}), false
	q.watch()
}

// declareOn appends a queue to its volume, and claims it.
func (e *Engine) declareOn(q *liveQueue) {
	e.append(q.volume, store.AppendQueue(e.entry[:0], q.QueueDefinition), nil)
	e.claimNew(q)
}

// privateQueue makes one that no other engine knows by its id, and that is in no list.
func (e *Engine) privateQueue(v *vhost, on *volume, definition store.QueueDefinition) *liveQueue {
	on.lastQueueID++
	definition.ID, definition.Vhost = on.lastQueueID, v.name
	q := e.awayQueue(v, definition)
	q.volume = on
	e.declareOn(q)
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
	x.rebind()
	e.relinkFor(x.policy)
	if x.recorded && e.role == leader {
		e.append(e.home, store.AppendDeleteExchange(e.entry[:0], x.ExchangeName), nil)
	}
	e.unbindAll(x.vhost, &x.destination)
}

// deleteQueue is for the engine that has the queue, and for home's primary.
func (e *Engine) deleteQueue(q *liveQueue) {
	switch {
	case !q.recorded:
	case e.role == follower:
		e.reportDeletion(q)
	default:
		e.append(e.home, store.AppendDeleteQueue(e.entry[:0], q.ID), nil)
	}
	e.dropQueue(q)
}

// dropQueue is what is left to do once a queue's definition is gone.
func (e *Engine) dropQueue(q *liveQueue) {
	if q.volume == e.scratch && (!q.away || q.sealed) {
		e.append(e.scratch, store.AppendDeleteQueue(e.entry[:0], q.ID), nil)
	}
	if e.role == leader && e.queues[q.ID] == q && q.Vhost != "" {
		e.churn.QueuesDeleted++
	}
	q.deleted, q.sealed = true, false
	delete(e.queues, q.ID)
	delete(q.vhost.queues, q.Name)
	delete(q.vhost.replyQueues, q.Name)
	if q.owner != nil {
		delete(q.owner.exclusive, q)
	}
	e.cancelReminder(&q.upkeep)
	e.relinkFor(q.policy)
	q.dispatched.notify()
	e.unbindAll(q.vhost, &q.destination)
	for len(q.consumers.members) > 0 {
		e.cancelUnasked(q.consumers.members[0])
	}
	if e.role == master {
		close(e.deleted)
	} else {
		e.dropFromCluster(q)
	}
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

package engine

import (
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// maxTargets keeps an enqueue entry within a block.
const maxTargets = 32 << 10

// address is what a message is routed by, besides its exchange.
type address struct {
	key     []byte
	headers []byte
	cc, bcc []byte // the elements of those headers
}

// routing finds a message's queues, in memory that is reused for the next.
type routing struct {
	engine    *Engine
	number    uint64   // marks the destinations that this message has reached
	copies    [][]byte // the keys in CC and BCC
	exchanges []*exchange
	matches   []*destination
	queues    []*liveQueue
}

// route returns the queues, each once. A nil exchange is the default one.
func (r *routing) route(v *vhost, x *exchange, a *address) ([]*liveQueue, *wire.Exception) {
	r.number++
	r.queues, r.copies = emptied(r.queues), emptied(r.copies)
	if len(a.cc)+len(a.bcc) > 0 {
		r.addCopies(a.cc)
		r.addCopies(a.bcc)
	}
	if x == nil {
		r.byName(v, a.key)
		for _, key := range r.copies {
			r.byName(v, key)
		}
		return r.queues, nil
	}
	r.reach(&x.destination)
	for i := 0; i < len(r.exchanges); i++ { //nolint:intrange // it grows meanwhile
		r.through(r.exchanges[i], a)
	}
	r.exchanges = emptied(r.exchanges)
	if len(r.queues) > maxTargets {
		return nil, wire.Errorf(wire.PreconditionFailed, "the message matches %d queues, and the limit is %d", len(r.queues), maxTargets)
	}
	return r.queues, nil
}

// routeStored routes a message that was checked when it came. It finds no queue for one whose exchange has gone.
func (e *Engine) routeStored(v *vhost, m *store.Message) []*liveQueue {
	x := v.exchanges[string(m.Exchange)]
	properties, err := wire.DecodeProperties(m.Properties)
	if err != nil || x == nil && len(m.Exchange) > 0 {
		return nil
	}
	cc, _ := copies(properties.Headers, "CC")
	queues, _ := e.routing.route(v, x, &address{m.RoutingKey, properties.Headers, cc, m.BCC})
	return queues
}

func (r *routing) addCopies(array []byte) {
	for element := range wire.Elements(array) {
		if key, ok := element.Text(); ok {
			r.copies = append(r.copies, key)
		}
	}
}

func (r *routing) byName(v *vhost, key []byte) {
	if q := v.queues[string(key)]; q != nil {
		r.reach(&q.destination)
	} else if q := v.replyQueues[string(key)]; q != nil {
		r.reach(&q.destination)
	} else if q := r.engine.replyQueueAway(v, key); q != nil {
		r.reach(&q.destination)
	}
}

func (r *routing) through(x *exchange, a *address) {
	matched := r.match(x, a.key, a.headers)
	if len(r.copies) > 0 && x.Type != "fanout" && x.Type != "headers" {
		for _, key := range r.copies {
			matched = r.match(x, key, a.headers) || matched
		}
	}
	if !matched {
		if alternate := x.vhost.exchanges[x.alternate]; alternate != nil {
			r.reach(&alternate.destination)
		}
	}
}

func (r *routing) match(x *exchange, key, headers []byte) bool {
	matches := x.router.Match(key, headers, r.matches)
	for _, to := range matches {
		r.reach(to)
	}
	r.matches = emptied(matches)
	return len(matches) > 0
}

// reach passes over what was reached before, which ends any cycle of exchanges.
func (r *routing) reach(to *destination) {
	switch {
	case to.reachedBy == r.number:
	case to.asQueue != nil:
		r.queues = append(r.queues, to.asQueue)
	default:
		r.exchanges = append(r.exchanges, to.asExchange)
	}
	to.reachedBy = r.number
}

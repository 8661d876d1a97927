package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/warrenmq/warren/broker/internal/death"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// unspooledQueue takes what was confirmed in a minority, and has no other place when that ends.
const unspooledQueue = "warren.unspooled"

// transitBatch is the first messages of a transit queue.
type transitBatch struct {
	store.QueueDefinition
	floor    uint64
	messages []transitMessage
}

type transitMessage struct {
	store.Message
	number uint64
}

// deliverBatch returns once each message is in its queues, or has been given up as its kind allows.
func (e *Engine) deliverBatch(ctx context.Context, c transitBatch) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	stream, route := cmp.Or(c.Transit.Origin, c.Transit.Stream), c.routed
	for {
		left, err := e.postAll(ctx, &c, stream, route)
		switch c.messages = left; {
		case err != nil || len(left) == 0:
			return err
		case e.vhosts[c.Vhost] == nil:
			e.log.Warn("dropping messages in transit, since their vhost was deleted", "vhost", c.Vhost, "messages", len(left))
			return nil
		case c.Transit.Spooled && !c.Transit.Insistent:
			e.log.Warn("spooled messages have no route or were refused, and go to "+unspooledQueue, "vhost", c.Vhost, "messages", len(left))
			c.Name, c.Transit.Insistent, stream, route = unspooledQueue, true, c.Transit.Stream, c.named
		case !c.Transit.Insistent:
			return nil
		default:
			e.unlocked(func() { pause(ctx, retryInterval) })
		}
		if v := e.vhosts[c.Vhost]; c.Name == unspooledQueue && v != nil && v.queues[c.Name] == nil {
			if err := e.declareDurable(ctx, c.Vhost, c.Name); err != nil && ctx.Err() == nil {
				e.log.Error("the spool cannot be emptied", "vhost", c.Vhost, "error", err)
			}
		}
	}
}

// postAll returns the messages that had no route or were refused.
func (e *Engine) postAll(ctx context.Context, c *transitBatch, stream store.StreamID, route func(*Engine, *vhost, *store.Message) []*liveQueue) (left []transitMessage, err error) {
	if alarm := e.Alarm(); alarm != nil && c.Transit.Spooled {
		e.unlocked(func() {
			select {
			case <-alarm.Lifted():
			case <-ctx.Done():
			}
		})
	}
	if _, err := e.refresh(ctx, false); err != nil {
		return nil, err
	}
	posted := make([]*remotePublish, len(c.messages))
	for i, m := range c.messages {
		var queues []*liveQueue
		if v := e.vhosts[c.Vhost]; v != nil {
			queues = route(e, v, &m.Message)
		}
		posted[i] = &remotePublish{
			Message: m.Message, vhost: c.Vhost, stream: stream, number: m.number, floor: c.floor, refused: len(queues) == 0,
			insistent: c.Transit.Insistent, secondHand: !c.Transit.Spooled || c.Transit.Insistent,
		}
		e.postToLanes(posted[i], queues)
	}
	if err := e.await(ctx, func() bool {
		return !slices.ContainsFunc(posted, func(p *remotePublish) bool { return p.unanswered > 0 })
	}); err != nil {
		return nil, err
	}
	for i, p := range posted {
		if p.refused {
			left = append(left, c.messages[i])
		}
	}
	return left, e.commitOn(ctx, e.home) // a primary has routed by what may not have been committed
}

func (c *transitBatch) routed(e *Engine, v *vhost, m *store.Message) []*liveQueue {
	if c.Transit.Origin != 0 {
		return c.named(e, v, m)
	}
	queues := e.routeStored(v, m)
	if c.Transit.Spooled {
		return queues
	}
	properties, _ := wire.DecodeProperties(m.Properties)
	trail := death.Trail(properties.Headers)
	return slices.DeleteFunc(queues, func(q *liveQueue) bool { return trail[q.Name] })
}

func (c *transitBatch) named(_ *Engine, v *vhost, _ *store.Message) []*liveQueue {
	if q := v.queues[c.Name]; q != nil {
		return []*liveQueue{q}
	}
	return nil
}

// hasRoute reports whether a dead letter would reach a queue just now.
func (e *Engine) hasRoute(vhost string, m *store.Message) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	v := e.vhosts[vhost]
	return v != nil && len(new(transitBatch).routed(e, v, m)) > 0
}

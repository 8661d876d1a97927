package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
)

// Census is a node's totals, and each virtual host's part of them.
type Census struct {
	Name   string
	Node   admin.NodeTotals
	Vhosts map[string]*admin.Totals
}

// Totals waits for no commit and asks no other node.
func (e *Engine) Totals() admin.NodeTotals { return e.census().Node }

// Census is this node's.
func (r nodeService) Census(_ struct{}, c *Census) error {
	*c = r.engine.census()
	return nil
}

func (e *Engine) census() Census {
	c := Census{Name: e.self.Node, Node: admin.NodeTotals{Duplicates: e.duplicates.Load()}, Vhosts: map[string]*admin.Totals{}}
	e.mu.Lock()
	e.tick()
	departed := &tally{&e.departed}
	c.Node.MessageStats = e.messageStats(departed)
	c.countRouting(departed)
	for name, v := range e.vhosts {
		c.Vhosts[name] = &admin.Totals{MessageStats: e.messageStats(&v.tally)}
		if c.countRouting(&v.tally); e.role == leader {
			c.Vhosts[name].ObjectTotals.Exchanges = len(v.exchanges) + 1 // and the default one
		}
	}
	c.countClients(e)
	c.countQueues(e)
	masters := slices.Collect(maps.Values(e.masters))
	e.mu.Unlock()
	for _, m := range masters {
		m.mu.Lock()
		c.countQueues(m)
		m.mu.Unlock()
	}
	for _, part := range c.Vhosts {
		c.Node.Add(*part)
	}
	churn, open := &c.Node.Churn, c.Node.ObjectTotals
	churn.ConnectionsClosed, churn.ChannelsClosed = churn.ConnectionsOpened-uint64(open.Connections), churn.ChannelsOpened-uint64(open.Channels)
	return c
}

func (c *Census) countRouting(t *tally) {
	c.Node.PublishedForConfirm += t.count(onPublishForConfirm)
	c.Node.Routed += t.count(onRoute)
}

func (c *Census) countClients(e *Engine) {
	c.Node.Churn, c.Node.Sizes = e.churn, e.sizes
	for s := range e.sessions {
		part := c.Vhosts[s.client.Vhost]
		if part == nil || !s.counts() {
			continue
		}
		part.ObjectTotals.Connections++
		part.ObjectTotals.Channels += len(s.channels)
		part.ObjectTotals.Consumers += len(s.consumers.members)
		for _, ch := range s.channels {
			if ch.tally.count(onPublish) > 0 {
				c.Node.Publishers++
			}
		}
	}
}

func (c *Census) countQueues(e *Engine) {
	for _, q := range e.queues {
		if part := c.Vhosts[q.Vhost]; part != nil && !q.away && e.phase != stopped {
			part.ObjectTotals.Queues++
			part.QueueTotals.Messages += q.held()
			part.QueueTotals.MessagesReady += q.Ready()
			part.QueueTotals.MessagesUnacknowledged += q.unacked
		}
	}
}

func (o operator) Overview(ctx context.Context) (admin.Overview, error) {
	var all []Census
	if o.sharing() {
		all = askNodes[Census](ctx, o.Engine, "Census", struct{}{})
	} else {
		all = append(all, o.census())
	}
	overview := admin.Overview{Vhosts: map[string]admin.Totals{}}
	for _, c := range all {
		overview.Nodes = append(overview.Nodes, c.Name)
		overview.Add(c.Node.Totals)
		overview.Churn.Add(c.Node.Churn)
	}
	return overview, o.do(ctx, func() error {
		for name, v := range o.vhosts {
			var sum admin.Totals
			for _, c := range all {
				if part := c.Vhosts[name]; part != nil {
					sum.Add(*part)
				}
			}
			sum.ObjectTotals.Queues = len(v.queues) // those that nobody serves just now too
			overview.Vhosts[name] = sum
		}
		return nil
	})
}

// ExchangeTraffic is by virtual host and name.
type ExchangeTraffic map[string]map[string]*admin.ExchangeStats

func (t ExchangeTraffic) add(vhost, name string, stats *admin.ExchangeStats) {
	if stats == nil {
		return
	}
	if t[vhost] == nil {
		t[vhost] = map[string]*admin.ExchangeStats{}
	}
	t[vhost][name] = sumExchangeStats(t[vhost][name], *stats)
}

// Traffic is that of this node's clients in one virtual host, or in all for "".
func (r nodeService) Traffic(vhost string, traffic *ExchangeTraffic) error {
	e := r.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tick()
	*traffic = ExchangeTraffic{}
	for _, v := range e.vhosts {
		if vhost != "" && v.name != vhost {
			continue
		}
		traffic.add(v.name, "", e.exchangeStats(&v.defaultExchange))
		for _, x := range v.exchanges {
			traffic.add(v.name, x.Name, e.exchangeStats(&x.tally))
		}
	}
	return nil
}

func (e *Engine) exchangeTraffic(ctx context.Context, vhost string) ExchangeTraffic {
	all := ExchangeTraffic{}
	if !e.sharing() {
		_ = nodeService{e}.Traffic(vhost, &all)
		return all
	}
	for _, traffic := range askNodes[ExchangeTraffic](ctx, e, "Traffic", vhost) {
		for vhost, exchanges := range traffic {
			for name, stats := range exchanges {
				all.add(vhost, name, stats)
			}
		}
	}
	return all
}

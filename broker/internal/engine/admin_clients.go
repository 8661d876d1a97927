package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/convert"
	"github.com/warrenmq/warren/broker/internal/store"
)

// listSessions is list for what belongs to a connection, on whichever node.
func listSessions[Row any](ctx context.Context, o operator, vhost, method string, add func([]Row, *Session) []Row, order func(a, b Row) int) ([]Row, error) {
	var rows []Row
	if o.sharing() {
		rows = slices.Concat(askNodes[[]Row](ctx, o.Engine, method, vhost)...)
	} else {
		rows = gatherSessions(o.Engine, vhost, add)
	}
	return list(ctx, o, vhost, func(func(string) bool) []Row { return rows }, order)
}

func gatherSessions[Row any](e *Engine, vhost string, add func([]Row, *Session) []Row) []Row {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tick()
	rows := []Row{}
	for s := range e.sessions {
		if (vhost == "" || s.client.Vhost == vhost) && !s.status.evicted && s.isClient() {
			rows = add(rows, s)
		}
	}
	return rows
}

func (o operator) Connections(ctx context.Context, vhost string) ([]admin.Connection, error) {
	return listSessions(ctx, o, vhost, "Connections", describeConnection, func(a, b admin.Connection) int { return cmp.Compare(a.Name, b.Name) })
}

func describeConnection(rows []admin.Connection, s *Session) []admin.Connection {
	row := s.client.Peer.Describe()
	row.Node, row.User, row.Vhost, row.State, row.Channels = s.engine.self.Node, s.client.User, s.client.Vhost, s.state(), len(s.channels)
	row.ClientProperties = convert.PlainTable(row.ClientProperties)
	return append(rows, row)
}

func (o operator) Channels(ctx context.Context, vhost string) ([]admin.Channel, error) {
	return listSessions(ctx, o, vhost, "Channels", describeChannels, func(a, b admin.Channel) int {
		return cmp.Or(cmp.Compare(a.Connection.Name, b.Connection.Name), cmp.Compare(a.Number, b.Number))
	})
}

func describeChannels(rows []admin.Channel, s *Session) []admin.Channel {
	c := s.client.Peer.Describe()
	for _, ch := range s.channels {
		details := ch.details(&c)
		rows = append(rows, admin.Channel{
			Name: details.Name, PID: details.PID, Number: details.Number, Node: s.engine.self.Node, User: s.client.User, Vhost: s.client.Vhost,
			Connection:    admin.ConnectionDetails{Name: c.Name, PID: c.PID, PeerHost: c.PeerHost, PeerPort: c.PeerPort},
			Transactional: ch.tx != nil, Confirm: ch.confirming, ConsumerCount: len(ch.byTag), MessagesUnacknowledged: ch.unacked.live,
			PrefetchCount: ch.prefetch, GlobalPrefetchCount: ch.shared.limit, MessageStats: s.engine.statsIfAny(&ch.tally),
		})
	}
	return rows
}

func (ch *channel) details(c *admin.Connection) admin.ChannelDetails {
	return admin.ChannelDetails{
		Name: fmt.Sprintf("%s (%d)", c.Name, ch.id), PID: fmt.Sprintf("%s%d>", strings.TrimSuffix(c.PID, "0>"), ch.id), Number: int(ch.id),
		User: ch.session.client.User, ConnectionName: c.Name, PeerHost: c.PeerHost, PeerPort: c.PeerPort,
	}
}

// ConsumerRow names the subscription of a consumer that is active only if another engine says so.
type ConsumerRow struct {
	Row          admin.Consumer
	Queue        store.QueueID
	Subscription string
}

func (o operator) Consumers(ctx context.Context, vhost string) ([]admin.Consumer, error) {
	found, err := listSessions(ctx, o, vhost, "Consumers", describeConsumers, func(x, y ConsumerRow) int {
		a, b := &x.Row, &y.Row
		return cmp.Or(cmp.Compare(a.Queue.Vhost, b.Queue.Vhost), cmp.Compare(a.Queue.Name, b.Queue.Name),
			cmp.Compare(a.Channel.Name, b.Channel.Name), cmp.Compare(a.ConsumerTag, b.ConsumerTag))
	})
	if err != nil {
		return nil, err
	}
	held, rows := o.holdings(ctx, 0), make([]admin.Consumer, len(found))
	o.mu.Lock()
	defer o.mu.Unlock()
	for i, c := range found {
		if q := o.queues[c.Queue]; q != nil {
			c.Row.Active = held.stateOf(q).Single == c.Subscription
		}
		rows[i] = c.Row
	}
	return rows, nil
}

func describeConsumers(rows []ConsumerRow, s *Session) []ConsumerRow {
	connection := s.client.Peer.Describe()
	for _, c := range s.consumers.members {
		row := ConsumerRow{Row: admin.Consumer{
			ConsumerTag: c.tag, Queue: admin.QueueDetails{Name: c.queue.Name, Vhost: s.client.Vhost}, Channel: c.channel.details(&connection),
			AckRequired: !c.noAck, Exclusive: c.exclusive, PrefetchCount: c.credit.limit, Active: c.active(), Arguments: convert.PlainTable(c.arguments),
		}}
		if away := c.subscription; away != nil && away.of.settings.SingleActive {
			row.Queue, row.Subscription = away.of.ID, away.name
		}
		rows = append(rows, row)
	}
	return rows
}

func (o operator) CloseConnection(ctx context.Context, name, reason string) error {
	found, err := o.closeConnection(ctx, Closure{name, reason})
	if !found && o.sharing() {
		found = slices.Contains(askNodes[bool](ctx, o.Engine, "Close", Closure{name, reason}), true)
	}
	return o.do(ctx, func() error {
		if !found {
			return admin.ErrNotFound.Errorf("no connection '%s'", name)
		}
		return err
	})
}

func (e *Engine) closeConnection(ctx context.Context, closure Closure) (found bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase != serving {
		return false, errNotServing
	}
	evicted := e.evict(closure.Reason, func(s *Session) bool {
		c := s.client.Peer.Describe()
		return s.guest == nil && !s.isAdmin && (c.Name == closure.Name || c.PID == closure.Name)
	})
	return len(evicted) > 0, e.awaitRelease(ctx, evicted)
}

// Connections lists this node's in one virtual host, or in all for "".
func (r nodeService) Connections(vhost string, rows *[]admin.Connection) error {
	*rows = gatherSessions(r.engine, vhost, describeConnection)
	return nil
}

// Channels is like Connections.
func (r nodeService) Channels(vhost string, rows *[]admin.Channel) error {
	*rows = gatherSessions(r.engine, vhost, describeChannels)
	return nil
}

// Consumers is like Connections.
func (r nodeService) Consumers(vhost string, rows *[]ConsumerRow) error {
	*rows = gatherSessions(r.engine, vhost, describeConsumers)
	return nil
}

// Closure names a connection, and says why it is to be closed.
type Closure struct{ Name, Reason string }

// Close reports whether this node had the connection.
func (r nodeService) Close(c Closure, found *bool) (err error) {
	*found, err = r.engine.closeConnection(r.engine.life, c)
	return err
}

package engine

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
)

// listSessions is list for what belongs to a connection.
func listSessions[Row any](ctx context.Context, o operator, vhost string, add func([]Row, *Session) []Row, order func(a, b Row) int) ([]Row, error) {
	return list(ctx, o, vhost, func(in func(string) bool) (rows []Row) {
		for s := range o.sessions {
			if in(s.client.Vhost) && !s.standing.evicted && !s.client.Monitor {
				rows = add(rows, s)
			}
		}
		return rows
	}, order)
}

func (o operator) Connections(ctx context.Context, vhost string) ([]admin.Connection, error) {
	return listSessions(ctx, o, vhost, func(rows []admin.Connection, s *Session) []admin.Connection {
		row := s.client.Peer.Describe()
		row.Node, row.User, row.Vhost, row.State, row.Channels = o.node, s.client.User, s.client.Vhost, s.state(), len(s.channels)
		row.ClientProperties = plainTable(row.ClientProperties)
		return append(rows, row)
	}, func(a, b admin.Connection) int { return cmp.Compare(a.Name, b.Name) })
}

func (o operator) Channels(ctx context.Context, vhost string) ([]admin.Channel, error) {
	return listSessions(ctx, o, vhost, o.describeChannels, func(a, b admin.Channel) int {
		return cmp.Or(cmp.Compare(a.Connection.Name, b.Connection.Name), cmp.Compare(a.Number, b.Number))
	})
}

func (o operator) describeChannels(rows []admin.Channel, s *Session) []admin.Channel {
	c := s.client.Peer.Describe()
	for _, ch := range s.channels {
		details := ch.details(&c)
		rows = append(rows, admin.Channel{
			Name: details.Name, PID: details.PID, Number: details.Number, Node: o.node, User: s.client.User, Vhost: s.client.Vhost,
			Connection:    admin.ConnectionDetails{Name: c.Name, PID: c.PID, PeerHost: c.PeerHost, PeerPort: c.PeerPort},
			Transactional: ch.tx != nil, Confirm: ch.confirming, ConsumerCount: len(ch.byTag), MessagesUnacknowledged: ch.unacked.live,
			PrefetchCount: ch.prefetch, GlobalPrefetchCount: ch.shared.limit,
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

func (o operator) Consumers(ctx context.Context, vhost string) ([]admin.Consumer, error) {
	return listSessions(ctx, o, vhost, describeConsumers, func(a, b admin.Consumer) int {
		return cmp.Or(cmp.Compare(a.Queue.Vhost, b.Queue.Vhost), cmp.Compare(a.Queue.Name, b.Queue.Name),
			cmp.Compare(a.Channel.Name, b.Channel.Name), cmp.Compare(a.ConsumerTag, b.ConsumerTag))
	})
}

func describeConsumers(rows []admin.Consumer, s *Session) []admin.Consumer {
	connection := s.client.Peer.Describe()
	for _, c := range s.consumers.members {
		rows = append(rows, admin.Consumer{
			ConsumerTag: c.tag, Queue: admin.QueueDetails{Name: c.queue.Name, Vhost: s.client.Vhost}, Channel: c.channel.details(&connection),
			AckRequired: !c.noAck, Exclusive: c.exclusive, PrefetchCount: c.credit.limit, Active: c.active(), Arguments: plainTable(c.arguments),
		})
	}
	return rows
}

func (o operator) CloseConnection(ctx context.Context, name, reason string) error {
	return o.do(ctx, func() error {
		evicted := o.evict(reason, func(s *Session) bool {
			c := s.client.Peer.Describe()
			return c.Name == name || c.PID == name
		})
		if len(evicted) == 0 {
			return admin.ErrNotFound.Errorf("no connection '%s'", name)
		}
		return o.awaitRelease(ctx, evicted)
	})
}

package broker_test

import (
	"fmt"
	"testing"

	"github.com/warrenmq/warren/broker/admin"
)

func countsOf(s *admin.MessageStats) string {
	return fmt.Sprintf("publish %d confirm %d return %d drop %d deliver %d get %d+%d-%d all %d again %d ack %d",
		s.Publish, s.Confirm, s.ReturnUnroutable, s.DropUnroutable, s.Deliver, s.Get, s.GetNoAck, s.GetEmpty, s.DeliverGet, s.Redeliver, s.Ack)
}

func TestEachMessageIsCountedOnceWhereverItsClientsAre(t *testing.T) {
	c, ctx := startActiveActive(t, 3, traits{}), t.Context()
	c.mirror(everywhere)
	on := c.clients()
	on[1].declare("ha", "plain", "idle")
	for _, queue := range []string{"ha", "plain"} {
		for _, publisher := range on {
			publisher.fill(queue, 2)
		}
		got, _, err := on[2].Get(queue, false)
		check(err)
		check(got.Reject(true))
		on[2].awaitCommit(queue)
		_, _, err = on[0].Get(queue, true)
		check(err)
		deliveries := on[2].consume(queue, 0)
		for range 4 {
			check(receive(t, deliveries).Ack(false))
		}
		receive(t, deliveries)
		on[2].awaitCommit(queue)
		_, _, err = on[1].Get(queue, false)
		check(err)
		equal(t, queue, countsOf(c.queue(queue).MessageStats), "publish 6 confirm 0 return 0 drop 0 deliver 5 get 1+1-1 all 7 again 1 ack 4")
	}
	on[1].send("amq.direct", "", numbered(0))
	must(c.admin().As(admin.Unrestricted).Publish(ctx, "/", admin.Message{Exchange: "amq.direct"}))
	equal(t, "an idle queue's", c.queue("idle").MessageStats, nil)

	var overview admin.Overview
	eventually(t, "the acks have reached their queues", func() bool {
		overview = must(c.admin().Overview(ctx))
		return overview.QueueTotals == admin.QueueTotals{Messages: 2, MessagesUnacknowledged: 2}
	})
	equal(t, "the cluster's", countsOf(&overview.MessageStats), "publish 14 confirm 14 return 1 drop 1 deliver 10 get 2+2-2 all 14 again 2 ack 8")
	equal(t, "its objects", overview.ObjectTotals, admin.ObjectTotals{Connections: 3, Channels: 3, Consumers: 2, Exchanges: 7, Queues: 3})
	equal(t, "its churn", overview.Churn, admin.Churn{ConnectionsOpened: 3, ChannelsOpened: 3, QueuesDeclared: 3, QueuesCreated: 3})
	equal(t, "the vhost's", overview.Vhosts["/"].MessageStats.Publish, 14)
	var sum admin.Totals
	for _, m := range c.members {
		sum.Add(m.service.Totals().Totals)
	}
	equal(t, "the nodes' together", fmt.Sprint(countsOf(&sum.MessageStats), sum.QueueTotals, sum.ObjectTotals),
		fmt.Sprint(countsOf(&overview.MessageStats), overview.QueueTotals, overview.ObjectTotals))
	exchanges := must(c.admin().Exchanges(ctx, "/"))
	nameless, direct := exchanges[0].MessageStats, exchanges[1].MessageStats
	equal(t, "the exchanges'", fmt.Sprint(nameless.PublishIn, nameless.PublishOut, direct.PublishIn, direct.PublishOut), "12 12 2 0")
	var published uint64
	for _, ch := range must(c.admin().Channels(ctx, "")) {
		published += ch.MessageStats.Publish
	}
	equal(t, "the channels'", published, 13)
}

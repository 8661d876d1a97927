package broker_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

// This file shows that every node of an active-active cluster serves every queue.

func TestAFollowerServesAsALoneNodeDoes(t *testing.T) {
	tests := []func(*testing.T){
		TestACommitReportsReturnsAndRefusals, TestAConsumerAtItsLimitRejoinsOnlyWhenItIsFreed, TestADeadLetterKeepsAllItsRoutingKeys,
		TestAGetSeesThePublishBeforeIt, TestAReturnComesBeforeItsConfirm, TestATTLOfZeroMeansDeliverNowOrExpire, TestAnAckFreesItsCreditAtTheCommit,
		TestAtLeastOnceKeepsWhatCannotBeForwarded, TestAutoDeleteFollowsExchangeBindings, TestBodiesOfEverySize, TestCCAndBCC, TestConsumersTakeTurns,
		TestDeletingAQueueCancelsItsConsumers, TestDirectReplyTo, TestNacksKeepTheirPlaceAmongFoldedConfirms,
		TestOnlyCeleryMayChangeARunningConsumersPrefetch, TestPrefetchForEachConsumer, TestPropertiesArriveAsSent,
		TestQueueLifetimes, TestRefusals, TestRequeuedMessagesKeepTheirPlace, TestRouting, TestTheSingleActiveConsumersSuccessorIsChosenByPriority,
	}
	defer func(was string) { *throughFollower = was }(*throughFollower)
	for _, *throughFollower = range []string{"home", "mirrored"} {
		t.Run(*throughFollower, func(t *testing.T) { // which waits for those that are parallel
			for _, test := range tests {
				_, name, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name(), "_test.Test")
				t.Run(name, test)
			}
		})
	}
}

func TestWhatOneNodeHasAnsweredHoldsOnAll(t *testing.T) {
	t.Parallel()
	c := startActiveActive(t, 3, traits{})
	c.mirror(everywhere)
	on := c.clients()
	for i := range 30 {
		declarer, binder, publisher := on[i%3], on[(i+1)%3], on[(i+2)%3]
		exchange, queue := fmt.Sprint("x", i), fmt.Sprint([]string{"ha", "plain"}[i%2], i)
		check(declarer.ExchangeDeclare(exchange, "fanout", i%4 < 2, false, false, false, nil))
		must(declarer.QueueDeclare(queue, i%8 < 4, false, false, false, nil))
		check(binder.QueueBind(queue, "", exchange, false, nil))
		publisher.send(exchange, "", saying("bound"))
		check(declarer.QueueUnbind(queue, "", exchange, nil))
		publisher.send(exchange, "", saying("unbound"))
		binder.expect(queue, "bound")
		must(binder.QueueDelete(queue, false, true, false))
		equal(t, "it exists", publisher.exists(queue), false)
	}

	ctx := t.Context()
	check(c.admin().AddUser(ctx, admin.User{Name: "new", Password: admin.HashPassword("secret")}))
	check(c.admin().SetPermission(ctx, admin.Permission{User: "new", Vhost: "/"}))
	connection := must(amqp.Dial("amqp://new:secret@" + c.members[2].address))
	closed := connection.NotifyClose(make(chan *amqp.Error, 1))
	check(c.admin().DeleteUser(ctx, "new"))
	equal(t, "the code", receive(t, closed).Code, amqp.ConnectionForced)
}

func TestAnExclusiveQueueLivesWithItsConnection(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	owner, other := c.members[1].client(), c.members[2].client()
	name := must(owner.QueueDeclare("", false, false, true, false, nil)).Name
	check(owner.QueueBind(name, "", "amq.fanout", false, nil))
	deliveries := owner.consume(name, 0)
	_, err := other.sibling().QueueDeclarePassive(name, false, false, true, false, nil)
	equal(t, "another node's client is refused with", code(err), amqp.ResourceLocked)
	equal(t, "its node", c.queue(name).Node, "n2")
	equal(t, "its consumers", c.queue(name).Consumers, 1)

	other.send("amq.fanout", "", saying("before"))
	c.fail(c.members[0])
	other.send("amq.fanout", "", saying("after"))
	equal(t, "the first", string(receive(t, deliveries).Body), "before")
	equal(t, "the second", string(receive(t, deliveries).Body), "after")

	for range 10 {
		brief := c.members[2].client()
		must(brief.QueueDeclare("mine", false, false, true, false, nil))
		check(brief.connection.Close())
		equal(t, "it outlasts its connection", owner.exists("mine"), false)
	}

	c.members[0].revive()
	must(other.QueueDeclare("orphan", false, false, true, false, nil))
	check(other.QueueBind("orphan", "", "amq.fanout", false, nil))
	c.fail(c.members[2])
	owner.send("amq.fanout", "", saying("to both"))
	equal(t, "it outlasts its node", owner.exists("orphan"), false)
}

func TestARequestIsAnsweredFromAnotherNode(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	on := c.clients()
	on[0].declare("requests")
	for i, requester := range on {
		responder := on[(i+1)%3]
		replies := must(requester.Consume("amq.rabbitmq.reply-to", "replies", true, false, false, false, nil))
		requester.send("", "requests", amqp.Publishing{ReplyTo: "amq.rabbitmq.reply-to"})
		request := responder.get("requests")
		equal(t, "the requester is there", responder.exists(request.ReplyTo), true)
		responder.send("", request.ReplyTo, saying("answer"))
		equal(t, "the reply", string(receive(t, replies).Body), "answer")
		if i == 2 {
			c.fail(c.members[2])
		} else {
			check(requester.Cancel("replies", false))
		}
		responder.send("", request.ReplyTo, saying("too late"))
		equal(t, "the requester is there", responder.exists(request.ReplyTo), false)
	}
}

func TestALargeMessageReachesQueuesOnEveryNode(t *testing.T) {
	t.Parallel()
	c := startActiveActive(t, 3, traits{cramped: true})
	c.mirror(everywhere)
	on := c.clients()
	on[0].declare("home")
	on[2].declareWith("ha", deadLetteringTo("home", amqp.Table{}))
	must(on[1].QueueDeclare("own", false, false, true, false, nil))
	for _, queue := range []string{"home", "ha", "own"} {
		check(on[1].QueueBind(queue, "", "amq.fanout", false, nil))
	}
	for _, publisher := range on {
		body := make([]byte, 300<<10+17)
		must(rand.Read(body))
		publisher.send("amq.fanout", "", amqp.Publishing{Body: body})
		for _, queue := range []string{"home", "ha", "own", "home"} {
			d := on[1].get(queue)
			equal(t, "the body from "+queue+" is whole", bytes.Equal(d.Body, body), true)
			check(d.Reject(false))
		}
	}
}

func TestAConsumerMayAskToBeCancelledAtAFailover(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	c.mirror(everywhere)
	c.members[2].client().declare("ha")
	touchy, steady := c.members[1].client(), c.members[1].client()
	cancelled := touchy.NotifyCancel(make(chan string, 1))
	held := must(touchy.Consume("ha", "touchy", false, false, false, false, amqp.Table{"x-cancel-on-ha-failover": true}))
	touchy.send("", "ha", saying("one"))
	first := receive(t, held)
	deliveries := steady.consume("ha", 0)

	c.fail(c.members[2])
	equal(t, "the tag", receive(t, cancelled), "touchy")
	again := receive(t, deliveries)
	equal(t, "flagged", again.Redelivered, true)
	// That may have been the last act of the old master, as it lost the other consumer.
	eventually(t, "the new master has delivered it", func() bool {
		q := c.queue("ha")
		return q.Node != "n3" && q.MessagesUnacknowledged == 1
	})
	check(first.Ack(false)) // which comes too late to count, and is no error
	equal(t, "consumers", must(touchy.QueueDeclarePassive("ha", true, false, false, false, nil)).Consumers, 1)
	equal(t, "messages", c.queue("ha").Messages, 1)
}

func TestAConsumerWithoutAcksLosesNothingToAHandover(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	c.mirror(everywhere)
	publisher := c.members[0].client()
	publisher.declare("ha")
	deliveries := must(c.members[1].client().Consume("ha", "", true, false, false, false, nil))
	s := &stream{t: t}
	stop := background(t, func(ctx context.Context) { s.publish(ctx, publisher, "ha") })
	next := 0
	take := func() {
		if n := number(receive(t, deliveries)); n >= next {
			equal(t, "the message", n, next)
			next++
		}
	}
	for _, node := range []string{"n3", "n2", "n1"} {
		check(c.mirroring().MoveQueue(t.Context(), "/", "ha", node, false))
		for c.queue("ha").Node != node {
			take()
		}
	}
	for stop(); next < int(s.confirmed.Load()); {
		take()
	}
}

func TestARefusalIsRepeatedAfterAFailover(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	c.mirror(everywhere)
	c.members[2].client().declareWith("ha", amqp.Table{"x-max-length": 500, "x-overflow": "reject-publish"})
	publisher := c.members[1].client()
	var confirmations []*amqp.DeferredConfirmation
	for i := range 1000 {
		if confirmations = append(confirmations, must(publisher.PublishWithDeferredConfirm("", "ha", false, false, numbered(i)))); i == 700 {
			c.fail(c.members[2])
		}
	}
	for i, confirmation := range confirmations {
		equal(t, fmt.Sprint("message ", i, " was taken"), publisher.confirmed(confirmation), i < 500)
	}
	equal(t, "ready", publisher.ready("ha"), 500)
}

func TestDeadLettersBetweenVolumesArriveOnce(t *testing.T) {
	t.Parallel()
	const count = 1000
	for name, victim := range map[string]int{"the source's master dies": 1, "the target's master dies": 2, "the active dies": 0} {
		t.Run(name, func(t *testing.T) {
			c := startActiveActive(t, 3, traits{cramped: true})
			c.mirror(everywhere)
			on := c.clients()
			on[0].declare("on home")
			on[1].declareWith("ha-source", amqp.Table{"x-dead-letter-exchange": "amq.fanout"})
			on[2].declare("ha-target")
			check(on[0].QueueBind("on home", "", "amq.fanout", false, nil))
			check(on[0].QueueBind("ha-target", "", "amq.fanout", false, nil))
			survivor := on[(victim+1)%3]
			survivor.fill("ha-source", count)

			check(c.admin().SetPolicy(t.Context(), admin.Policy{Vhost: "/", Name: "drop", Pattern: "source", Priority: 1, Definition: admin.Table{"ha-mode": "all", "max-length": 0}}))
			eventually(t, "some have moved", func() bool { return survivor.ready("ha-target") > 0 })
			c.fail(c.members[victim])
			for _, queue := range []string{"ha-target", "on home"} {
				deliveries := survivor.consume(queue, 0)
				for i := range count {
					equal(t, "the letter in "+queue, number(receive(t, deliveries)), i)
				}
				survivor.send("", queue, numbered(count))
				equal(t, "what follows them in "+queue, number(receive(t, deliveries)), count)
			}
		})
	}
}

func TestATransactionSpansNodes(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	c.mirror(everywhere)
	on := c.clients()
	on[2].declare("ha-in", "out")
	on[2].fill("ha-in", 2)
	worker := client{must(on[1].connection.Channel()), t, on[1].connection}
	check(worker.Tx())
	for _, finish := range []func() error{worker.TxCommit, worker.TxRollback} {
		d := worker.get("ha-in")
		check(worker.Publish("", "out", false, false, amqp.Publishing{Body: d.Body}))
		check(d.Ack(false))
		check(finish())
	}
	check(worker.Close())
	on[0].expect("out", "0")
	on[0].expect("ha-in", "1")
}

func TestTheActiveListsAndClosesEveryNodesClients(t *testing.T) {
	c, ctx := startActiveActive(t, 3, traits{}), t.Context()
	c.mirror(everywhere)
	on := c.clients()
	on[2].declareWith("ha", amqp.Table{"x-single-active-consumer": true})
	for i, consumer := range []client{on[1], on[0]} {
		must(consumer.Consume("ha", fmt.Sprint("c", i), false, false, false, false, nil))
	}
	on[0].fill("ha", 3)
	eventually(t, "all are delivered", func() bool { return c.queue("ha").MessagesUnacknowledged == 3 })
	for _, consumer := range must(c.admin().Consumers(ctx, "")) {
		equal(t, consumer.ConsumerTag+" is active", consumer.Active, consumer.ConsumerTag == "c0")
	}
	_, err := c.admin().DeleteQueue(ctx, "/", "ha", admin.DeleteConditions{IfEmpty: true})
	equal(t, "refused", errors.Is(err, admin.ErrRefused), true)

	connections := must(c.admin().Connections(ctx, ""))
	equal(t, "connections", len(connections), 3)
	equal(t, "channels", len(must(c.admin().Channels(ctx, "/"))), 3)
	for _, connection := range connections {
		check(c.admin().CloseConnection(ctx, connection.PID, "enough"))
	}
	equal(t, "connections", len(must(c.admin().Connections(ctx, ""))), 0)
	eventually(t, "all are requeued", func() bool { return c.queue("ha").MessagesReady == 3 })
	equal(t, "purged", must(c.admin().PurgeQueue(ctx, "/", "ha")), 3)
}

func TestASharedPrefetchHoldsAcrossNodes(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	c.mirror(everywhere)
	on := c.clients()
	on[2].declare("ha", "on home")
	worker := on[1]
	check(worker.Qos(1, 0, true))
	a, b := must(worker.Consume("ha", "", false, false, false, false, nil)), must(worker.Consume("on home", "", false, false, false, false, nil))
	on[0].fill("ha", 5)
	held := receive(t, a)
	on[0].fill("on home", 5)
	turns := map[string]int{}
	for left := 9; left > 3; left-- {
		equal(t, "left for other workers", worker.ready("ha")+worker.ready("on home"), left)
		check(held.Ack(false))
		select {
		case held = <-a:
		case held = <-b:
		case <-time.After(patience):
			t.Fatal("nothing came")
		}
		turns[held.RoutingKey]++
	}
	equal(t, "queues that had a turn", len(turns), 2)
}

func TestAConsumerResumesBeforeItsHostNoticesTheBreak(t *testing.T) {
	var streams wiring
	c := startActiveActive(t, 3, traits{tune: streams.tune})
	publisher := c.members[0].client()
	publisher.declare("q")
	deliveries := must(c.members[1].client().Consume("q", "", false, true, false, false, nil))
	publisher.send("", "q", numbered(0))
	receive(t, deliveries)
	defer streams.sever(c.members[1], c.members[0])()
	publisher.send("", "q", numbered(1))
	for i := range 2 {
		equal(t, "the message", number(receive(t, deliveries)), i)
	}
}

func TestAConsumerIsToldIfAnotherHasTakenItsPlace(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	absent, usurper := c.members[1].client(), c.members[0].client()
	usurper.declare("q")
	cancelled := absent.NotifyCancel(make(chan string, 1))
	must(absent.Consume("q", "absent", false, true, false, false, nil))
	c.members[1].cutOff()
	eventually(t, "the queue has no consumer", func() bool {
		return must(usurper.QueueDeclarePassive("q", true, false, false, false, nil)).Consumers == 0
	})
	must(usurper.Consume("q", "", false, true, false, false, nil))
	c.members[1].rejoin()
	equal(t, "the tag", receive(t, cancelled), "absent")
}

func TestASharedPrefetchCountsWhatACancelledConsumerHolds(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	worker := c.members[1].client()
	worker.declare("q")
	worker.fill("q", 3)
	check(worker.Qos(1, 0, true))
	held := receive(t, must(worker.Consume("q", "first", false, false, false, false, nil)))
	check(worker.Cancel("first", false))
	deliveries := must(worker.Consume("q", "second", false, false, false, false, nil))
	for left := 2; left > 0; left-- {
		equal(t, "left for other workers", worker.ready("q"), left)
		check(held.Ack(false))
		held = receive(t, deliveries)
	}
}

package broker_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

func expiring(body string, milliseconds int) amqp.Publishing {
	return amqp.Publishing{Body: []byte(body), Expiration: strconv.Itoa(milliseconds)}
}

func TestTheShorterTTLApplies(t *testing.T) {
	c := start(t).client()
	c.declare("dead")
	c.declareWith("short", deadLetteringTo("dead", amqp.Table{"x-message-ttl": int16(20)}))
	c.declareWith("long", deadLetteringTo("dead", amqp.Table{"x-message-ttl": anHour}))
	deliveries, began := c.consume("dead", 0), time.Now()
	c.send("", "short", expiring("a", anHour))
	equal(t, "dead", string(receive(t, deliveries).Body), "a")
	equal(t, "it had its time", time.Since(began) >= 20*time.Millisecond, true)

	c.send("", "long", expiring("b", 20))
	c.send("", "long", saying("kept"))
	c.send("", "long", expiring("behind", 0))
	equal(t, "dead", string(receive(t, deliveries).Body), "b")
	equal(t, "only the head expires", c.ready("long"), 2)
	c.expect("long", "kept")
	equal(t, "dead", string(receive(t, deliveries).Body), "behind")
}

func TestATTLOfZeroMeansDeliverNowOrExpire(t *testing.T) {
	c := start(t).client()
	c.declareWith("q", amqp.Table{"x-message-ttl": 0})
	c.post("q", "unwanted")
	deliveries := c.consume("q", 2)
	c.post("q", "a", "b", "no room")
	equal(t, "ready", c.ready("q"), 0)
	first := receive(t, deliveries)
	equal(t, "delivered", string(first.Body)+string(receive(t, deliveries).Body), "ab")
	check(first.Reject(true)) // it keeps its deadline
	c.awaitCommit("q")
	c.post("q", "c")
	equal(t, "delivered", string(receive(t, deliveries).Body), "c")
}

func TestDeadlinesSurvive(t *testing.T) {
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		c := n.client()
		c.declare("dead")
		c.declareWith("q", deadLetteringTo("dead", amqp.Table{}))
		c.send("", "q", expiring("held", 300))
		passed := time.Now().Add(300 * time.Millisecond)
		c.send("", "q", expiring("kept", anHour))
		c.get("q") // so that it is the successor who finds it expired
		eventually(t, "the deadline has passed", func() bool { return time.Now().After(passed) })

		c = succeed().client()
		c.expect("q", "kept")
		c.awaitReady("dead", 1)
	})
}

func TestABacklogExpiresInOrder(t *testing.T) {
	t.Parallel()
	const total = 20_000 // more than are pruned or forwarded at once
	n := start(t)
	c := n.client()
	c.declare("dead", "dropping")
	c.declareWith("forwarding", deadLetteringTo("dead", amqp.Table{}))
	for _, queue := range []string{"dropping", "forwarding"} {
		c.post(queue, "head")
		for i := range total {
			check(c.Publish("", queue, false, false, expiring(strconv.Itoa(i), 0)))
		}
		c.send("", queue, saying("tail"))
		c.expect(queue, "head tail")
	}
	deliveries := c.consume("dead", 0)
	for i := range total {
		equal(t, "the message", number(receive(t, deliveries)), i)
	}
}

func TestAnUnusedQueueExpires(t *testing.T) {
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		listed := func(n *node) int { return len(must(n.service.Admin().Queues(t.Context(), "/"))) }
		c := n.client()
		c.declare("consumed", "unused")
		c.consume("consumed", 0)
		n.setPolicy("ed$", admin.Table{"expires": 20})
		eventually(t, "the unused queue is gone", func() bool { return listed(n) == 1 })
		equal(t, "the consumed one exists", c.exists("consumed"), true)

		n = succeed()
		c = n.client()
		c.declareWith("argument", amqp.Table{"x-expires": 20})
		eventually(t, "both are gone", func() bool { return listed(n) == 0 })
	})
}

func TestExpiryIsWrittenDown(t *testing.T) {
	n := start(t)
	c := n.client()
	c.declare("q")
	c.send("", "q", expiring("gone", 1))
	c.awaitReady("q", 0)
	var last map[string]int
	n.replayEachPrefix(func(count map[string]int) { last = count })
	equal(t, "stored", fmt.Sprint(last), "map[q:0]")
}

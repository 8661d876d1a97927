package broker_test

import (
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

func TestConsumersTakeTurns(t *testing.T) {
	t.Parallel()
	n := start(t)
	c := n.client()
	c.declare("q")
	consumers := []<-chan amqp.Delivery{n.client().consume("q", 0), n.client().consume("q", 0), n.client().consume("q", 0)}
	c.fill("q", 30)
	for i := range 30 {
		equal(t, "the message", number(receive(t, consumers[i%3])), i)
	}
}

func TestCompetingConsumersGetEachMessageOnce(t *testing.T) {
	t.Parallel()
	const total = 5000
	n := start(t)
	c := n.client()
	c.declare("q")
	done := make(chan int, total)
	for _, prefetch := range []int{1, 7, 0} {
		deliveries := n.client().consume("q", prefetch)
		go func() {
			for d := range deliveries {
				if !d.Redelivered && number(d)%5 == 0 {
					_ = d.Reject(true)
				} else if d.Ack(false) == nil {
					done <- number(d)
				}
			}
		}()
	}
	c.fill("q", total)
	seen := map[int]bool{}
	for range total {
		seen[receive(t, done)] = true
	}
	equal(t, "distinct messages", len(seen), total)
	equal(t, "ready", c.ready("q"), 0)
}

func TestPrefetchForEachConsumer(t *testing.T) {
	t.Parallel()
	c := start(t).client()
	c.declare("q")
	c.fill("q", 20)
	first, second := c.consume("q", 2), c.consume("q", 3)
	held := []amqp.Delivery{receive(t, first), receive(t, first), receive(t, second), receive(t, second), receive(t, second)}
	equal(t, "ready", c.ready("q"), 15)
	check(held[0].Ack(false))
	equal(t, "the next message", number(receive(t, first)), 5)
	equal(t, "ready", c.ready("q"), 14)
}

func TestPrefetchForTheChannel(t *testing.T) {
	c := start(t).client()
	c.declare("a", "b")
	c.fill("a", 10)
	c.fill("b", 10)
	check(c.Qos(2, 0, true))
	a := must(c.Consume("a", "", false, false, false, false, nil))
	first, second := receive(t, a), receive(t, a)
	b := must(c.Consume("b", "", false, false, false, false, nil))
	equal(t, "ready", c.ready("a")+c.ready("b"), 18)

	check(first.Ack(false))
	equal(t, "ready", c.ready("a")+c.ready("b"), 17)
	check(second.Ack(false))
	receive(t, b) // the queues share the limit
	check(c.Qos(5, 0, true))
	eventually(t, "the higher limit is used", func() bool { return c.ready("a")+c.ready("b") == 13 })
	check(c.Qos(1, 0, false))
	eventually(t, "a limit for each consumer ends the shared one", func() bool { return c.ready("a")+c.ready("b") == 0 })
}

func TestPrioritiesOrderAQueue(t *testing.T) {
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		c := n.client()
		c.declareWith("q", amqp.Table{"x-max-priority": 5})
		c.declare("plain")
		for i, priority := range []uint8{0, 3, 5, 200, 3, 0} {
			message := amqp.Publishing{Priority: priority, Body: numbered(i).Body}
			check(c.Publish("", "q", false, false, message))
			check(c.Publish("", "plain", false, false, message))
		}
		deliveries := c.consume("q", 3)
		for _, want := range []int{2, 3, 1} {
			equal(t, "the message", number(receive(t, deliveries)), want)
		}
		check(c.Ack(2, false))
		c.awaitCommit("q")

		c = succeed().client()
		first := c.get("q")
		equal(t, "redelivered", first.Redelivered, true)
		check(first.Reject(true))
		check(c.Publish("", "q", false, false, amqp.Publishing{Priority: 4, Body: []byte("new")}))
		c.expect("q", "2 new 1 4 0 5")
		c.expect("plain", "0 1 2 3 4 5")
	})
}

func TestLowerConsumersGetOnlyWhatHigherOnesCannotTake(t *testing.T) {
	c := start(t).client()
	c.declare("q")
	check(c.Qos(2, 0, false))
	low := c.consumeWith(amqp.Table{"x-priority": int8(-1)})
	middle := c.consumeWith(nil)
	high := c.consumeWith(amqp.Table{"x-priority": 10})
	c.fill("q", 5)
	for i, from := range []<-chan amqp.Delivery{high, high, middle, middle, low} {
		equal(t, "the message", number(receive(t, from)), i)
	}
	check(c.Ack(1, false))
	c.send("", "q", numbered(5))
	equal(t, "the message", number(receive(t, high)), 5)
}

func TestConsumersWaitInLine(t *testing.T) {
	c := start(t).client()
	c.declare("q")
	first := c.consume("q", 0)
	c.send("", "q", numbered(0))
	second := c.consume("q", 1)
	for i := 1; i <= 4; i++ {
		c.send("", "q", numbered(i))
	}
	check(c.Ack(3, false)) // the second, which had stepped aside, joins the back
	c.post("q", "5", "6")
	for i, from := range []<-chan amqp.Delivery{first, first, second, first, first, first, second} {
		equal(t, "the message", number(receive(t, from)), i)
	}
}

func TestASingleActiveConsumerHandsOver(t *testing.T) {
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		n.client().declareWith("q", amqp.Table{"x-single-active-consumer": true})
		n = succeed()
		first, second := n.client(), n.client()
		active := first.consume("q", 1)
		standby := second.consumeWith(amqp.Table{"x-priority": 9})
		second.fill("q", 3)
		equal(t, "the message", number(receive(t, active)), 0)
		equal(t, "ready while the active one is full", second.ready("q"), 2)
		listed := must(n.service.Admin().Consumers(t.Context(), "/"))
		equal(t, "one is listed as active", listed[0].Active != listed[1].Active, true)
		check(first.Close())
		for i := range 3 {
			equal(t, "the message", number(receive(t, standby)), i)
		}
	})
}

func TestAnAckThatNeverComesClosesTheChannel(t *testing.T) {
	t.Parallel()
	short := amqp.Table{"x-consumer-timeout": 30}
	for name, arrange := range map[string]struct {
		config          time.Duration
		queue, consumer amqp.Table
		policy          admin.Table
	}{
		"configuration":     {config: 30 * time.Millisecond},
		"queue argument":    {queue: short},
		"consumer argument": {queue: amqp.Table{"x-consumer-timeout": anHour}, consumer: short},
		"later policy":      {policy: admin.Table{"consumer-timeout": 30}},
	} {
		t.Run(name, func(t *testing.T) {
			n := startTuned(t, func(cfg *broker.Config) { cfg.ConsumerTimeout = arrange.config })
			c := n.client()
			closes := c.closes()
			c.declareWith("q", arrange.queue)
			c.send("", "q", saying("slow"))
			c.consumeWith(arrange.consumer)
			if arrange.policy != nil {
				c.awaitReady("q", 0)
				n.setPolicy("q", arrange.policy)
			}
			reason := receive(t, closes)
			if want := "406 PRECONDITION_FAILED - delivery acknowledgement on channel 1 timed out. Timeout value used: 30 ms."; !strings.HasPrefix(closeText(reason), want) {
				t.Fatalf("got %v", reason)
			}
			c.Channel = must(c.connection.Channel())
			c.expect("q", "slow")
		})
	}
}

func TestOnlyCeleryMayChangeARunningConsumersPrefetch(t *testing.T) {
	t.Parallel()
	for product, ready := range map[string]int{"py-amqp": 2, "another": 4} {
		n := start(t)
		c := n.client()
		c.declare("q")
		c.fill("q", 5)
		connection := must(amqp.DialConfig(n.uri(), amqp.Config{Properties: amqp.Table{"product": product}}))
		worker := client{must(connection.Channel()), t, connection}
		receive(t, worker.consume("q", 1))
		check(worker.Qos(3, 0, false))
		c.awaitCommit("q")
		c.awaitReady("q", ready)
		check(connection.Close())
	}
}

func TestTheSingleActiveConsumersSuccessorIsChosenByPriority(t *testing.T) {
	t.Parallel()
	c := start(t).client()
	c.declareWith("q", amqp.Table{"x-single-active-consumer": true})
	first := c.sibling()
	active := first.consumeWith(nil)
	c.consumeWith(nil)
	successor := c.consumeWith(amqp.Table{"x-priority": 5})
	c.consumeWith(amqp.Table{"x-priority": 5})
	c.fill("q", 1)
	receive(t, active)
	check(first.Close())
	receive(t, successor)
}

func TestAConsumerAtItsLimitRejoinsOnlyWhenItIsFreed(t *testing.T) {
	t.Parallel()
	c := start(t).client()
	c.declare("q")
	full := c.consume("q", 1)
	c.fill("q", 1)
	held := receive(t, full)
	second := c.sibling().consume("q", 0)
	c.fill("q", 1)
	receive(t, second)
	check(c.Qos(1, 0, false)) // which frees nobody
	third := c.sibling().consume("q", 0)
	check(held.Nack(false, true))
	receive(t, second)
	c.fill("q", 1)
	receive(t, third)
}

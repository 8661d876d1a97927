package broker_test

import (
	"bytes"
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// deaths sums up x-death.
func deaths(d amqp.Delivery) (summary string) {
	for _, entry := range d.Headers["x-death"].([]any) {
		death := entry.(amqp.Table)
		summary += fmt.Sprintf("%v %v %v;", death["queue"], death["reason"], death["count"])
	}
	return summary
}

func TestARetryLoopCountsItsRounds(t *testing.T) {
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		c := n.client()
		c.declareWith("work", deadLetteringTo("wait", amqp.Table{}))
		c.declareWith("wait", deadLetteringTo("work", amqp.Table{"x-message-ttl": 1}))
		c.send("", "work", amqp.Publishing{Expiration: "3600000", MessageId: "m", Headers: amqp.Table{"own": int16(7)}})
		for round := range 3 {
			if round == 2 {
				c = succeed().client()
			}
			check(c.get("work").Reject(false))
			c.awaitReady("work", 1)
		}
		d := c.get("work")
		equal(t, "the history", deaths(d), "wait expired 3;work rejected 3;")
		equal(t, "the first", fmt.Sprint(d.Headers["x-first-death-queue"], d.Headers["x-first-death-reason"]), "workrejected")
		equal(t, "the last", fmt.Sprint(d.Headers["x-last-death-queue"], d.Headers["x-last-death-reason"]), "waitexpired")
		equal(t, "the original expiration", d.Headers["x-death"].([]any)[1].(amqp.Table)["original-expiration"], any("3600000"))
		equal(t, "the other properties", d.Expiration+d.MessageId, "m")
		equal(t, "its own header", d.Headers["own"], any(int16(7)))
	})
}

func TestACycleWithoutARejectionEnds(t *testing.T) {
	n := start(t)
	c := n.client()
	c.declareExchange("dlx", "fanout", nil)
	c.declareWith("loop", amqp.Table{"x-dead-letter-exchange": "dlx", "x-message-ttl": 0})
	c.declare("witness")
	check(c.QueueBind("loop", "", "dlx", false, nil))
	check(c.QueueBind("witness", "", "dlx", false, nil))
	c.post("loop", "once")
	c.expect("witness", "once")
	c.post("loop", "twice")
	c.expect("witness", "twice")
}

func TestADeadLetterKeepsAllItsRoutingKeys(t *testing.T) {
	t.Parallel()
	c := start(t).client()
	c.declareWith("q", amqp.Table{"x-dead-letter-exchange": "amq.direct"})
	for _, key := range []string{"q", "cc", "bcc"} {
		c.declare("dead " + key)
		check(c.QueueBind("dead "+key, key, "amq.direct", false, nil))
	}
	c.send("", "q", amqp.Publishing{Headers: amqp.Table{"CC": []any{"cc"}, "BCC": []any{"bcc"}}})
	check(c.get("q").Nack(false, false))
	for _, key := range []string{"q", "cc", "bcc"} {
		d := c.get("dead " + key)
		equal(t, "the exchange", d.Exchange, "amq.direct")
		equal(t, "the keys on record", fmt.Sprint(d.Headers["x-death"].([]any)[0].(amqp.Table)["routing-keys"]), "[q cc]")
	}
}

func TestLargeBodiesDeadLetterWithinAndBetweenVolumes(t *testing.T) {
	t.Parallel()
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		c, body := n.client(), randomBody(2<<20+1)
		c.declareExchange("dlx", "fanout", nil)
		c.declare("durable")
		must(c.QueueDeclare("transient", false, false, false, false, nil))
		check(c.QueueBind("durable", "", "dlx", false, nil))
		check(c.QueueBind("transient", "", "dlx", false, nil))
		for _, durable := range []bool{true, false} {
			for _, mode := range []string{"drop-head", "reject-publish-dlx"} {
				arguments := amqp.Table{"x-dead-letter-exchange": "dlx", "x-max-length": 0, "x-overflow": mode}
				source := must(c.QueueDeclare("", durable, false, false, false, arguments)).Name
				check(c.Publish("", source, false, false, amqp.Publishing{Body: body}))
				equal(t, "the transient copy is whole", bytes.Equal(c.get("transient").Body, body), true)
			}
		}
		c.awaitCommit("durable")

		c = succeed().client()
		equal(t, "ready", c.ready("durable"), 4)
		for range 4 {
			equal(t, "the durable copy is whole", bytes.Equal(c.get("durable").Body, body), true)
		}
	})
}

func TestAMoveIsNeverHalfDone(t *testing.T) {
	t.Parallel()
	const total = 200
	n := start(t)
	c := n.client()
	c.declare("dead")
	c.declareWith("q", deadLetteringTo("dead", amqp.Table{}))
	for range total {
		c.send("", "q", amqp.Publishing{Body: make([]byte, 100<<10)})
	}
	deliveries := c.consume("q", 0)
	for range total {
		receive(t, deliveries)
	}
	check(c.Nack(0, true, false))
	equal(t, "ready", c.ready("dead"), total)
	n.replayEachPrefix(func(count map[string]int) {
		if count["dead"] > 0 && count["q"]+count["dead"] != total {
			t.Errorf("a crash could leave %v", count)
		}
	})
}

func TestAFailoverAmidDeadLetteringLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		const total = 20_000
		c := n.client()
		c.declare("dead", "q")
		c.fill("q", total)
		n.setPolicy("^q$", map[string]any{"max-length": 0, "dead-letter-exchange": "", "dead-letter-routing-key": "dead"})
		c = succeed().client()
		deliveries := c.consume("dead", 0)
		for i := range total {
			equal(t, "the message", number(receive(t, deliveries)), i)
		}
		equal(t, "left over", c.ready("q")+c.ready("dead"), 0)
	})
}

func TestADrainForwardsWhatATransientQueueHasRejected(t *testing.T) {
	const total = 5000
	p := startPair(t)
	c := p.active.client()
	c.declare("dead")
	must(c.QueueDeclare("transient", false, false, false, false, deadLetteringTo("dead", amqp.Table{})))
	c.fill("transient", total)
	deliveries := c.consume("transient", 0)
	for range total {
		receive(t, deliveries)
	}
	watcher := p.active.client()
	check(c.Nack(0, true, false))
	eventually(t, "forwarding begins", func() bool { return watcher.ready("dead") > 0 })
	check(p.active.service.Drain(t.Context()))
	equal(t, "ready", p.failOver().client().ready("dead"), total)
}

func TestAtLeastOnceKeepsWhatCannotBeForwarded(t *testing.T) {
	t.Parallel()
	c := start(t).client()
	arguments := amqp.Table{"x-queue-type": "quorum", "x-overflow": "reject-publish", "x-max-length": 1, "x-dead-letter-strategy": "at-least-once"}
	c.declareWith("q", deadLetteringTo("late", arguments))
	c.post("q", "a")
	check(c.get("q").Reject(false))
	equal(t, "ready", c.ready("q"), 0)
	taken := func() bool {
		return c.confirmed(must(c.PublishWithDeferredConfirm("", "q", false, false, saying("b"))))
	}
	equal(t, "there is room beside the kept one", taken(), false)
	c.declare("late")
	c.awaitReady("late", 1)
	equal(t, "there is room", taken(), true)
	c.expect("late", "a")
}

func TestDeliveryCountsSurviveAndReachTheLimit(t *testing.T) {
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		c := n.client()
		c.declare("dead")
		c.declareWith("q", deadLetteringTo("dead", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 3}))
		c.post("q", "poison")
		deliveries := c.consume("q", 1)
		for _, want := range []any{nil, int64(1)} {
			d := receive(t, deliveries)
			equal(t, "the count", d.Headers["x-delivery-count"], want)
			check(d.Reject(true))
		}
		equal(t, "the count", receive(t, deliveries).Headers["x-delivery-count"], any(int64(2)))

		n = succeed()
		for _, want := range []int64{2, 3} {
			c = n.client()
			equal(t, "the count", c.get("q").Headers["x-delivery-count"], any(want))
			check(c.Close())
		}
		c = n.client()
		c.awaitReady("dead", 1)
		equal(t, "the history", deaths(c.get("dead")), "q delivery_limit 1;")
		c.expect("q", "")
	})
}

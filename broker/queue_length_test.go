package broker_test

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/wire"
)

func TestOverflow(t *testing.T) {
	for _, mode := range []struct{ name, confirms, kept, dead string }{
		{"drop-head", "[true true true true]", "cc dd", "aa bb"},
		{"reject-publish", "[true true false false]", "aa bb", ""},
		{"reject-publish-dlx", "[true true false false]", "aa bb", "cc dd"},
	} {
		for limit, value := range map[string]int{"x-max-length": 2, "x-max-length-bytes": 5} {
			t.Run(mode.name+" "+limit, func(t *testing.T) {
				p := startPair(t)
				c := p.active.client()
				c.declare("dead")
				c.declareWith("q", deadLetteringTo("dead", amqp.Table{limit: value, "x-overflow": mode.name}))
				var confirms []bool
				for i, body := range []string{"aa", "bb", "cc", "dd"} {
					if i == 3 {
						c.awaitCommit("q")
						c = p.failOver().client()
					}
					confirms = append(confirms, c.confirmed(must(c.PublishWithDeferredConfirm("", "q", false, false, saying(body)))))
				}
				equal(t, "the confirms", fmt.Sprint(confirms), mode.confirms)
				c.expect("q", mode.kept)
				c.expect("dead", mode.dead)
			})
		}
	}
}

func TestNacksKeepTheirPlaceAmongFoldedConfirms(t *testing.T) {
	t.Parallel()
	const total = 3000
	n := start(t)
	c := n.client()
	c.declare("open")
	c.declareWith("full", amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	r := n.raw(0)
	call[*wire.ConfirmSelectOk](r, &wire.ConfirmSelect{})
	refused := func(tag uint64) bool { return tag%7 == 0 }
	for tag := uint64(1); tag <= total; tag++ {
		queue := map[bool]string{true: "full", false: "open"}[refused(tag)]
		r.publish(&wire.BasicPublish{RoutingKey: []byte(queue)}, nil)
	}
	r.flush()
	for next := uint64(1); next <= total; {
		switch m := must(r.method()).(type) {
		case *wire.BasicNack:
			equal(t, "the nack", *m, wire.BasicNack{DeliveryTag: next})
			equal(t, "nacked rightly", refused(next), true)
			next++
		case *wire.BasicAck:
			equal(t, "in order", m.DeliveryTag == next || m.Multiple && m.DeliveryTag > next, true)
			for ; next <= m.DeliveryTag; next++ {
				equal(t, "acked wrongly", refused(next), false)
			}
		}
	}
}

func TestWhatAConsumerHasRoomForIsNotOverTheLimit(t *testing.T) {
	const burst = 100
	for _, mode := range []string{"drop-head", "reject-publish"} {
		c := start(t).client()
		c.declareWith("q", amqp.Table{"x-max-length": 1, "x-overflow": mode})
		deliveries := c.consume("q", burst)
		for i := range burst + 3 {
			check(c.Publish("", "q", false, false, numbered(i)))
		}
		for i := range burst {
			equal(t, "the message", number(receive(t, deliveries)), i)
		}
		c.expect("q", map[string]string{"drop-head": "102", "reject-publish": "100"}[mode])
	}
}

func TestPoliciesReachLiveQueues(t *testing.T) {
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		c := n.client()
		c.declare("dead")
		c.declareWith("q", amqp.Table{"x-max-length": 4})
		c.fill("q", 4)
		n.setPolicy("^q$", admin.Table{"max-length": 3, "dead-letter-exchange": "", "dead-letter-routing-key": "dead"})
		equal(t, "ready under the policy", c.ready("q"), 3)
		check(n.service.Admin().SetOperatorPolicy(t.Context(), admin.Policy{Vhost: "/", Name: "cap", Pattern: "^q$", ApplyTo: "queues", Definition: admin.Table{"max-length": 2}}))
		equal(t, "ready under the operator policy", c.ready("q"), 2)

		n = succeed()
		c = n.client()
		c.post("q", "4")
		c.expect("q", "3 4")
		c.expect("dead", "0 1 2")
		n.setPolicy("^q$", admin.Table{"message-ttl": 0})
		c.post("q", "5")
		c.expect("q", "")
		c.expect("dead", "")
	})
}

package broker_test

import (
	"bytes"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/internal/wire"
)

func TestMessagesSurviveInOrderAndRepeatsAreFlagged(t *testing.T) {
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		const total, prefetch, acked = 200, 10, 3
		c := n.client()
		c.declare("worked", "untouched")
		c.fill("worked", total)
		c.fill("untouched", total)
		deliveries := c.consume("worked", prefetch)
		for i := range prefetch + acked {
			if d := receive(t, deliveries); i < acked {
				check(d.Ack(false))
			}
		}
		c.awaitCommit("worked")

		c = succeed().client()
		deliveries = c.consume("worked", 0)
		for i := acked; i < total; i++ {
			d := receive(t, deliveries)
			equal(t, "the message", number(d), i)
			if seen := i < prefetch+acked; seen && !d.Redelivered || i >= 3*prefetch && d.Redelivered {
				t.Fatalf("message %d has redelivered=%v", i, d.Redelivered)
			}
		}
		deliveries = c.consume("untouched", 0)
		for i := range total {
			d := receive(t, deliveries)
			equal(t, "the message", number(d), i)
			equal(t, "redelivered", d.Redelivered, false)
		}
	})
}

func TestOnlyDurableDefinitionsSurvive(t *testing.T) {
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		c := n.client()
		c.declare("kept", "deleted")
		must(c.QueueDeclare("transient", false, false, false, false, nil))
		must(c.QueueDeclare("exclusive", true, false, true, false, nil))
		check(c.ExchangeDeclare("events", "topic", true, false, false, false, nil))
		check(c.ExchangeDeclare("fleeting", "fanout", false, false, false, false, nil))
		check(c.QueueBind("kept", "a.*", "events", false, nil))
		check(c.QueueBind("kept", "b.*", "events", false, nil))
		check(c.QueueBind("kept", "", "fleeting", false, nil))
		check(c.QueueUnbind("kept", "b.*", "events", nil))
		c.fill("kept", 5)
		must(c.QueuePurge("kept", false))
		must(c.QueueDelete("deleted", false, false, false))

		c = succeed().client()
		for _, queue := range []string{"deleted", "transient", "exclusive"} {
			equal(t, queue+" exists", c.exists(queue), false)
		}
		c.send("events", "a.1", numbered(7))
		c.send("events", "b.1", numbered(8))
		equal(t, "ready", c.ready("kept"), 1)
		equal(t, "the message", number(c.get("kept")), 7)
		equal(t, "the transient exchange exists", c.hasExchange("fleeting"), false)
	})
}

func TestCloseOkMeansThatAcksAreCommitted(t *testing.T) {
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		c := n.client()
		c.declare("q")
		c.fill("q", 3)
		check(c.get("q").Ack(false))
		check(c.connection.Close())
		d := succeed().client().get("q")
		equal(t, "the message", number(d), 1)
		equal(t, "redelivered", d.Redelivered, false)
	})
}

func TestHalfAMessageIsNoMessage(t *testing.T) {
	t.Parallel()
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		body := randomBody(3 << 20)
		r := n.raw(0)
		call[*wire.QueueDeclareOk](r, &wire.QueueDeclare{Queue: "q", Durable: true})
		r.out.Method(1, &wire.BasicPublish{RoutingKey: []byte("q")})
		r.out.Header(1, wire.ContentHeader{BodySize: 4 << 20, Properties: noProperties})
		r.out.Body(1, make([]byte, 2<<20), rawFrameMax)
		r.out.Method(2, &wire.ChannelOpen{})
		await[*wire.ChannelOpenOk](r)
		n.client().send("", "q", amqp.Publishing{Body: body})

		c := succeed().client()
		equal(t, "ready", c.ready("q"), 1)
		equal(t, "the body is whole", bytes.Equal(c.get("q").Body, body), true)
	})
}

func TestNothingIsAnsweredWithoutTheOtherCopy(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	c := p.active.client()
	c.declare("q", "empty", "stocked", "held")
	must(c.QueueDeclare("transient", false, false, false, false, nil))
	c.fill("stocked", 1)
	c.fill("held", 1)
	publishTo := func(key string) func(*raw) {
		return func(r *raw) { r.publish(&wire.BasicPublish{RoutingKey: []byte(key)}, nil) }
	}
	send := func(methods ...wire.Method) func(*raw) {
		return func(r *raw) {
			for _, m := range methods {
				r.out.Method(1, m)
			}
		}
	}
	cases := []struct {
		ask    func(*raw)
		answer string
		client *raw
	}{
		// Those that write nothing go first, so that only the round can hold them up.
		{ask: publishTo("nowhere"), answer: "basic.ack"},
		{ask: publishTo("transient"), answer: "basic.ack"},
		{ask: send(&wire.QueueDeclare{Queue: "q", Passive: true}), answer: "queue.declare-ok"},
		{ask: send(&wire.BasicGet{Queue: "empty"}), answer: "basic.get-empty"},
		{ask: send(&wire.BasicGet{Queue: "stocked"}), answer: "basic.get-ok"},
		{ask: publishTo("q"), answer: "basic.ack"},
		{ask: func(*raw) {}, answer: "basic.deliver"},
		{ask: send(&wire.BasicAck{DeliveryTag: 1}, &wire.ChannelClose{}), answer: "channel.close-ok"},
	}
	for i := range cases {
		r := p.active.raw(2)
		call[*wire.ConfirmSelectOk](r, &wire.ConfirmSelect{})
		switch cases[i].client = r; cases[i].answer {
		case "basic.deliver":
			call[*wire.BasicConsumeOk](r, &wire.BasicConsume{Queue: "q"})
		case "channel.close-ok":
			call[*wire.BasicGetOk](r, &wire.BasicGet{Queue: "held"})
			must(r.frames.Next()) // its header
			must(r.frames.Next()) // and its body
		}
	}

	p.cut()
	for _, c := range cases {
		c.ask(c.client)
		c.client.out.Heartbeat()
		c.client.flush()
	}
	for range 2 { // the second beat is a full second after the first
		for _, c := range cases {
			equal(t, "the frame in place of "+c.answer, must(c.client.frames.Next()).Type, wire.FrameHeartbeat)
			c.client.out.Heartbeat()
			c.client.flush()
		}
	}
	link(p.active, p.passive)
	for _, c := range cases {
		equal(t, "the answer", wire.IDOf(must(c.client.method())).String(), c.answer)
	}
}

package broker_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

func TestRouting(t *testing.T) {
	t.Parallel()
	c := start(t).client()
	c.declare("a", "b")
	must(c.QueueDeclare("transient", false, false, false, false, nil))
	check(c.ExchangeDeclare("events", "topic", true, false, false, false, nil))
	for _, b := range [][3]string{
		{"a", "x", "amq.direct"}, {"b", "y", "amq.direct"},
		{"a", "", "amq.fanout"}, {"b", "ignored", "amq.fanout"}, {"transient", "", "amq.fanout"},
		{"a", "eu.*", "events"}, {"a", "#.paid", "events"}, {"b", "#", "events"}, {"transient", "us.#", "events"},
	} {
		check(c.QueueBind(b[0], b[1], b[2], false, nil))
	}
	check(c.QueueUnbind("b", "#", "events", nil))
	for _, route := range [][3]string{
		{"", "b", "0 1 0"}, {"", "nowhere", "0 0 0"}, {"amq.direct", "x", "1 0 0"}, {"amq.fanout", "any", "1 1 1"},
		{"events", "eu.paid", "1 0 0"}, {"events", "us.east.paid", "1 0 1"}, {"events", "asia", "0 0 0"},
	} {
		c.send(route[0], route[1], numbered(0))
		got := fmt.Sprint(must(c.QueuePurge("a", false)), must(c.QueuePurge("b", false)), must(c.QueuePurge("transient", false)))
		equal(t, route[0]+" "+route[1], got, route[2])
	}
}

func TestHeadersExchanges(t *testing.T) {
	eachSuccession(t, func(_ *testing.T, n *node, succeed func() *node) {
		c := n.client()
		for _, mode := range []string{"all", "any", "all-with-x", "any-with-x"} {
			c.declare(mode)
			check(c.QueueBind(mode, "", "amq.headers", false, amqp.Table{"x-match": mode, "size": int16(1), "kind": "a", "x-tag": "t"}))
		}
		c = succeed().client()
		for i, headers := range []amqp.Table{
			{"size": int64(1), "kind": "a", "x-tag": "t"}, {"size": int32(1), "kind": "a"}, {"size": 2, "kind": "a"}, {"x-tag": "t"}, nil,
		} {
			c.send("amq.headers", "", amqp.Publishing{Headers: headers, Body: numbered(i).Body})
		}
		c.expect("all", "0 1")
		c.expect("any", "0 1 2")
		c.expect("all-with-x", "0")
		c.expect("any-with-x", "0 1 2 3")
	})
}

func TestExchangesBoundInACycleDeliverOnce(t *testing.T) {
	eachSuccession(t, func(_ *testing.T, n *node, succeed func() *node) {
		c := n.client()
		c.declare("q", "cut off")
		for _, name := range []string{"a", "b", "unbound", "deleted"} {
			c.declareExchange(name, "fanout", nil)
		}
		for _, b := range [][2]string{{"amq.topic", "a"}, {"a", "b"}, {"b", "a"}, {"a", "a"}, {"a", "unbound"}, {"a", "deleted"}, {"deleted", "unbound"}} {
			check(c.ExchangeBind(b[1], "k.*", b[0], false, nil))
		}
		check(c.QueueBind("q", "", "a", false, nil))
		check(c.QueueBind("q", "", "b", false, nil))
		check(c.QueueBind("cut off", "", "unbound", false, nil))
		check(c.ExchangeUnbind("unbound", "k.*", "a", false, nil))
		check(c.ExchangeDelete("deleted", false, false))
		c.declareExchange("deleted", "fanout", nil)
		verify := func(c client) {
			c.send("amq.topic", "k.1", saying("in"))
			c.send("amq.topic", "other", saying("out"))
			c.send("deleted", "", saying("out"))
			c.expect("q", "in")
			c.expect("cut off", "")
		}
		verify(c)
		verify(succeed().client())
	})
}

func TestAutoDeleteFollowsExchangeBindings(t *testing.T) {
	t.Parallel()
	n := start(t)
	c := n.client()
	c.declare("q")
	for _, name := range []string{"first", "second"} {
		check(c.ExchangeDeclare(name, "fanout", true, true, false, false, nil))
	}
	check(c.ExchangeBind("second", "", "first", false, nil))
	check(c.QueueBind("q", "", "second", false, nil))
	equal(t, "the first exists while it is bound", c.hasExchange("first"), true)
	must(c.QueueDelete("q", false, false, false))
	equal(t, "the first exists", c.hasExchange("first"), false)
}

func TestAlternateExchanges(t *testing.T) {
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		c := n.client()
		c.declare("matched", "rest")
		c.declareExchange("argued", "direct", amqp.Table{"alternate-exchange": "ruled"})
		c.declareExchange("ruled", "direct", nil)
		c.declareExchange("last", "direct", amqp.Table{"alternate-exchange": "argued"})
		check(c.QueueBind("matched", "a", "argued", false, nil))
		check(c.QueueBind("rest", "a", "last", false, nil))
		check(c.QueueBind("rest", "b", "last", false, nil))
		c.send("argued", "b", saying("early"))
		n.setPolicy("^ruled$", admin.Table{"alternate-exchange": "last"})
		c.send("argued", "b", saying("live"))

		c = succeed().client()
		returns := c.NotifyReturn(make(chan amqp.Return, 3))
		for _, key := range []string{"a", "b", "c"} {
			check(c.Publish("argued", key, true, false, saying(key)))
		}
		equal(t, "returned", string(receive(t, returns).Body), "c")
		c.expect("matched", "a")
		c.expect("rest", "live b")
	})
}

func TestCCAndBCC(t *testing.T) {
	t.Parallel()
	c := start(t).client()
	c.declare("to", "cc", "bcc")
	for _, queue := range []string{"to", "cc", "bcc"} {
		check(c.QueueBind(queue, queue, "amq.direct", false, nil))
	}
	for _, exchange := range []string{"", "amq.direct"} {
		for _, body := range [][]byte{nil, randomBody(300 << 10)} {
			c.send(exchange, "to", amqp.Publishing{Headers: amqp.Table{"CC": []any{"cc", "to", 1}, "BCC": []any{"bcc"}}, Body: body})
			for _, queue := range []string{"to", "cc", "bcc"} {
				d := c.get(queue)
				equal(t, "the key and headers", fmt.Sprint(d.RoutingKey, d.Headers, d.MessageCount), "tomap[CC:[cc to 1]] 0")
				equal(t, "the body is whole", bytes.Equal(d.Body, body), true)
			}
		}
	}
}

func TestDirectReplyTo(t *testing.T) {
	t.Parallel()
	const pseudoQueue = "amq.rabbitmq.reply-to"
	n := start(t)
	requester, responder := n.client(), n.client()
	responder.declare("rpc")
	replies := must(requester.Consume(pseudoQueue, "replies", true, false, false, false, nil))
	requester.send("", "rpc", amqp.Publishing{ReplyTo: pseudoQueue, CorrelationId: "7"})

	request := responder.get("rpc")
	equal(t, "the address is rewritten", strings.HasPrefix(request.ReplyTo, pseudoQueue+"."), true)
	equal(t, "the correlation", request.CorrelationId, "7")
	equal(t, "consumers", must(responder.QueueDeclare(request.ReplyTo, false, false, false, false, nil)).Consumers, 1)
	equal(t, "queues listed", len(must(n.service.Admin().Queues(t.Context(), "/"))), 1)
	for _, body := range [][]byte{[]byte("small"), randomBody(2 << 20)} {
		responder.send("", request.ReplyTo, amqp.Publishing{Body: body})
		equal(t, "the reply is whole", bytes.Equal(receive(t, replies).Body, body), true)
	}

	check(requester.Cancel("replies", false))
	equal(t, "the address exists", responder.exists(request.ReplyTo), false)
	responder.send("", request.ReplyTo, saying("too late"))
	must(requester.Consume(pseudoQueue, "", true, false, false, false, nil))
}

func TestLineBreaksAreTakenOutOfNames(t *testing.T) {
	c := start(t).client()
	equal(t, "the name", must(c.QueueDeclare("a\r\nb", false, false, false, false, nil)).Name, "ab")
}

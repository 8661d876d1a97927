package broker_test

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestPropertiesArriveAsSent(t *testing.T) {
	t.Parallel()
	c := start(t).client()
	c.declare("q")
	headers := amqp.Table{"small": int16(3), "nested": amqp.Table{"list": []any{int32(1), "two"}}}
	c.send("", "q", amqp.Publishing{Headers: headers, ContentType: "text/plain", Priority: 4, UserId: "guest", CorrelationId: "c"})
	d := c.get("q")
	if !reflect.DeepEqual(d.Headers, headers) || d.ContentType != "text/plain" || d.Priority != 4 || d.CorrelationId != "c" || d.RoutingKey != "q" {
		t.Errorf("got %+v", d)
	}
}

func TestBodiesOfEverySize(t *testing.T) {
	t.Parallel()
	const chunk = 127 << 10
	n := start(t)
	smallFrames := must(amqp.DialConfig(n.uri(), amqp.Config{FrameSize: 4096}))
	defer smallFrames.Close()
	small := client{t: t, connection: smallFrames}.sibling()
	c := n.client()
	c.declare("durable")
	must(c.QueueDeclare("transient", false, false, false, false, nil))
	check(c.QueueBind("durable", "", "amq.fanout", false, nil))
	check(c.QueueBind("transient", "", "amq.fanout", false, nil))
	for _, size := range []int{0, 1, 4088, 4089, chunk - 1, chunk, chunk + 1, 2 * chunk, 3<<20 + 1} {
		body := randomBody(size)
		for _, publisher := range []client{c, small} {
			publisher.send("amq.fanout", "", amqp.Publishing{Body: body})
			if !bytes.Equal(c.get("durable").Body, body) || !bytes.Equal(small.get("transient").Body, body) {
				t.Fatalf("a body of %d bytes changed", size)
			}
		}
	}
}

func TestTheLargestMessageSurvivesARestart(t *testing.T) {
	n := start(t)
	c, body := n.client(), bytes.Repeat(randomBody(1<<20), 128)
	c.declare("q")
	c.send("", "q", amqp.Publishing{Body: body})
	n.restart(2)
	equal(t, "the body is whole", bytes.Equal(n.client().get("q").Body, body), true)
}

func TestAReturnComesBeforeItsConfirm(t *testing.T) {
	t.Parallel()
	c := start(t).client()
	returns := c.NotifyReturn(make(chan amqp.Return, 1))
	for _, size := range []int{10, 2 << 20} {
		body := randomBody(size)
		equal(t, "confirmed", c.confirmed(must(c.PublishWithDeferredConfirm("amq.direct", "nowhere", true, false, amqp.Publishing{Body: body}))), true)
		equal(t, "returns before the confirm", len(returns), 1)
		r := <-returns
		equal(t, "the return", fmt.Sprintln(r.ReplyCode, r.ReplyText, r.Exchange, r.RoutingKey, bytes.Equal(r.Body, body)), "312 NO_ROUTE amq.direct nowhere true\n")
	}
}

func TestAGetSeesThePublishBeforeIt(t *testing.T) {
	t.Parallel()
	c := start(t).client()
	for _, durable := range []bool{true, false} {
		queue := must(c.QueueDeclare("", durable, false, false, false, nil)).Name
		for i := range 20 {
			check(c.Publish("", queue, false, false, numbered(i)))
			equal(t, "the message", number(c.get(queue)), i)
		}
		_, ok, err := c.Get(queue, true)
		equal(t, "another message", ok || err != nil, false)
	}
}

func TestRequeuedMessagesKeepTheirPlace(t *testing.T) {
	t.Parallel()
	for name, giveBack := range map[string]func(c client, held []amqp.Delivery){
		"nack":    func(_ client, held []amqp.Delivery) { check(held[3].Nack(true, true)) },
		"recover": func(c client, _ []amqp.Delivery) { check(c.Recover(true)) }, //nolint:staticcheck // clients still send it
		"reject": func(_ client, held []amqp.Delivery) {
			for _, i := range []int{3, 0, 2} {
				check(held[i].Reject(true))
			}
		},
		"close the channel":    func(c client, _ []amqp.Delivery) { check(c.Close()) },
		"close the connection": func(c client, _ []amqp.Delivery) { check(c.connection.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			n := start(t)
			c, other := n.client(), n.client()
			c.declare("q")
			c.fill("q", 5)
			held := []amqp.Delivery{c.get("q"), c.get("q"), c.get("q"), c.get("q")}
			check(held[1].Reject(false))
			giveBack(c, held)
			eventually(t, "the messages are back", func() bool { return other.ready("q") == 4 })
			deliveries := other.consume("q", 0)
			for _, want := range []string{"0 true", "2 true", "3 true", "4 false"} {
				d := receive(t, deliveries)
				equal(t, "message and flag", fmt.Sprint(number(d), d.Redelivered), want)
			}
		})
	}
}

func TestQueueLifetimes(t *testing.T) {
	t.Parallel()
	n := start(t)
	owner, other := n.client(), n.client()
	private := must(owner.QueueDeclare("", true, false, true, false, nil)).Name
	equal(t, "a server-made name", strings.HasPrefix(private, "amq.gen-"), true)
	check(owner.ExchangeDeclare("fleeting", "fanout", false, true, false, false, nil))
	check(owner.QueueBind("", "", "fleeting", false, nil))

	must(owner.QueueDeclare("auto", true, true, false, false, nil))
	owner.consume("auto", 0)
	must(other.Consume("auto", "last", false, false, false, false, nil))
	check(owner.connection.Close())
	equal(t, "the exclusive queue exists", other.exists(private), false)
	equal(t, "the auto-delete queue exists", other.exists("auto"), true)
	check(other.Cancel("last", false))
	equal(t, "the auto-delete queue exists", other.exists("auto"), false)
	equal(t, "the auto-delete exchange exists", other.hasExchange("fleeting"), false)
}

func TestDeletingAQueueCancelsItsConsumers(t *testing.T) {
	t.Parallel()
	n := start(t)
	consumer, other := n.client(), n.client()
	other.declare("q")
	other.fill("q", 3)
	cancels := consumer.NotifyCancel(make(chan string, 1))
	held := receive(t, consumer.consume("q", 1))
	equal(t, "deleted", must(other.QueueDelete("q", false, false, false)), 2)
	equal(t, "cancelled", receive(t, cancels), held.ConsumerTag)

	consumer.declare("q")
	check(held.Nack(false, true))
	equal(t, "ready in the new queue of that name", consumer.ready("q"), 0)
}

package broker_test

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
)

func injecting(queue string) func(client) error {
	return func(c client) error {
		return errorOf(c.QueueDeclarePassive(queue, false, false, false, false, amqp.Table{"x-warren-inject": true}))
	}
}

func (c client) injector(queue string) client {
	in := c.sibling()
	check(injecting(queue)(in))
	return in
}

// answers sends all the bodies before it waits, and returns a + for each confirm and a - for each refusal.
func (c client) answers(bodies ...string) (answers string) {
	var sent []*amqp.DeferredConfirmation
	for _, body := range bodies {
		sent = append(sent, must(c.PublishWithDeferredConfirm("gone", "key", false, false, saying(body))))
	}
	for _, confirmation := range sent {
		answers += map[bool]string{true: "+", false: "-"}[c.confirmed(confirmation)]
	}
	return answers
}

// onEachPath gives a test a queue "ha" that is on its client's node, and one that is behind a lane.
func onEachPath(t *testing.T, test func(t *testing.T, c client, declare func(amqp.Table))) {
	t.Run("alone", func(t *testing.T) {
		c := start(t).client()
		test(t, c, func(arguments amqp.Table) { c.declareWith("ha", arguments) })
	})
	t.Run("through a lane", func(t *testing.T) {
		cluster := startActiveActive(t, 3, traits{})
		cluster.mirror(everywhere)
		test(t, cluster.member("n2").client(), func(arguments amqp.Table) { cluster.member("n3").client().declareWith("ha", arguments) })
	})
}

func TestAnInjectedMessageReachesOneQueueAsItIs(t *testing.T) {
	onEachPath(t, func(t *testing.T, c client, declare func(amqp.Table)) {
		declare(deduplicating(amqp.Table{}))
		c.declare("other")
		check(c.QueueBind("other", "", "amq.fanout", false, nil))
		c.send("", "ha", keyed("seen", "first"))
		c.get("ha")

		in := c.injector("ha")
		for i, exchange := range []string{"amq.fanout", "", "gone", "gone"} {
			sent := amqp.Publishing{
				Headers: amqp.Table{"CC": []any{"other"}, "BCC": []any{"other"}, "x-deduplication-header": "seen"},
				UserId:  "somebody else", ReplyTo: "amq.rabbitmq.reply-to", Body: bytes.Repeat([]byte{'x'}, 1+i*100<<10),
			}
			in.send(exchange, "other", sent)
			got := c.get("ha")
			equal(t, "the message", fmt.Sprint(got.Exchange, got.RoutingKey, got.UserId, got.ReplyTo), fmt.Sprint(exchange, "other", sent.UserId, sent.ReplyTo))
			equal(t, "its headers and body are intact", reflect.DeepEqual(got.Headers, sent.Headers) && bytes.Equal(got.Body, sent.Body), true)
		}
		equal(t, "the messages elsewhere", c.ready("other"), 0)

		closed := in.closes()
		must(c.QueueDelete("ha", false, false, false))
		check(in.Publish("", "other", false, false, saying("late")))
		equal(t, "the answer without a queue", receive(t, closed).Code, amqp.NotFound)
	})
}

func TestAFullQueueRefusesAnInjectedMessageAndAllAfterIt(t *testing.T) {
	onEachPath(t, func(t *testing.T, c client, declare func(amqp.Table)) {
		c.declare("dead")
		for _, overflow := range []string{"drop-head", "reject-publish", "reject-publish-dlx"} {
			declare(amqp.Table{"x-max-length-bytes": 4, "x-overflow": overflow, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
			equal(t, overflow, c.injector("ha").answers("a", "b", "long", "c", "d"), "++---")
			equal(t, "on another channel", c.injector("ha").answers("e"), "+")
			equal(t, "the messages", c.ready("ha"), 3)
			equal(t, "the first", string(c.get("ha").Body), "a")
			equal(t, "the dead letters", c.ready("dead"), 0)
			must(c.QueueDelete("ha", false, false, false))
		}
	})
}

func TestAMinorityRefusesInjectedMessages(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	c.mirror(everywhere)
	c.members[1].client().declare("ha")
	minority := c.members[2]
	publisher := minority.client()
	in := publisher.injector("ha")
	equal(t, "before", in.answers("a"), "+")
	minority.isolate()
	equal(t, "in the minority", in.answers("b", strings.Repeat("c", 200<<10)), "--")
	equal(t, "the spooled", minority.service.Spooled(), 0)
}

func TestOnlyAnAdministratorWhoMayWriteToTheQueueInjects(t *testing.T) {
	s := startSite(t, broker.Config{})
	s.enrol("app", "/", ".*", "^mine$", ".*")
	s.client().declare("mine", "theirs")
	app := s.logIn("app", "/")
	refusal := func(queue string, confirming bool) string {
		c := client{must(app.connection.Channel()), t, app.connection}
		if confirming {
			check(c.Confirm(false))
		}
		return fmt.Sprint(injecting(queue)(c))
	}
	tag := func(tags ...string) {
		check(s.SetUserTags(t.Context(), "app", tags))
	}
	expect := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	tag("management", "impersonator")
	expect(refusal("mine", true), "needs the tag administrator")
	tag("administrator")
	expect(refusal("theirs", true), "write access to queue 'theirs'")
	expect(refusal("mine", false), "needs confirm.select")

	in := app.injector("mine")
	equal(t, "with the tag", in.answers("a"), "+")
	closed := in.closes()
	tag()
	check(in.Publish("", "", false, false, saying("b")))
	expect(receive(t, closed).Reason, "needs the tag administrator")
}

package broker_test

import (
	"bytes"
	"context"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

func TestAMinorityConfirmsIntoItsSpool(t *testing.T) {
	t.Parallel()
	for _, queue := range []string{"ha", "on home"} {
		t.Run(queue, func(t *testing.T) {
			c := startActiveActive(t, 3, traits{})
			c.mirror(everywhere)
			minority, majority := c.members[2], c.members[1].client()
			majority.declare(queue, "waiting")
			publisher, s := minority.client(), &stream{t: t}
			stop := background(t, func(ctx context.Context) { s.publish(ctx, publisher, queue) })
			confirms := func() {
				enough := s.confirmed.Load() + 300
				eventually(t, "more are confirmed", func() bool { return s.confirmed.Load() > enough })
			}
			confirms()

			minority.isolate() // with some on their way
			confirms()
			late := minority.client()
			late.declare("waiting")
			deliveries := late.consume("waiting", 0)
			majority.send("", "waiting", saying("meanwhile"))
			equal(t, "some are spooled", minority.service.Spooled() > 0, true)

			minority.rejoin()
			minority.awaitEmptySpool()
			confirms()
			stop()
			equal(t, "what the consumer waited for", string(receive(t, deliveries).Body), "meanwhile")
			majority.wantNumbers(queue, int(s.confirmed.Load()))
		})
	}
}

func TestTheSpoolOutlastsCrashesWhileItEmpties(t *testing.T) {
	t.Parallel()
	const count = 5000
	c := startActiveActive(t, 3, traits{})
	c.mirror(everywhere)
	minority, majority := c.members[2], c.members[1].client()
	majority.declare("ha")
	publisher := minority.client()
	minority.isolate()
	publisher.fill("ha", count)
	minority.rejoin()
	for range 3 {
		before := majority.ready("ha")
		eventually(t, "more have come", func() bool { now := majority.ready("ha"); return now > before || now == count })
		minority.crash()
		minority.boot()
		minority.attend()
	}
	minority.awaitEmptySpool()
	majority.wantNumbers("ha", count)
}

func TestTheSpoolIsRoutedByTheMajoritysDefinitions(t *testing.T) {
	c := startCluster(t, 3, traits{})
	minority, majority := c.members[2], c.members[0].client()
	majority.declare("deleted")
	majority.declareWith("full", amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	minority.attend()
	minority.isolate()
	publisher, large := minority.client(), bytes.Repeat([]byte("large"), 100_000)
	publisher.send("", "full", saying("fits"))
	publisher.send("", "full", saying("refused"))
	publisher.send("", "deleted", saying("homeless"))
	publisher.send("amq.direct", "new", amqp.Publishing{Body: large})

	must(majority.QueueDelete("deleted", false, false, false))
	must(majority.QueueDeclare("transient", false, false, false, false, nil))
	check(majority.QueueBind("transient", "new", "amq.direct", false, nil))
	minority.rejoin()
	minority.awaitEmptySpool()
	majority.expect("full", "fits")
	majority.expect("warren.unspooled", "refused homeless")
	equal(t, "the large one is whole", bytes.Equal(majority.get("transient").Body, large), true)
	equal(t, "the mode", must(c.mirroring().Mode(t.Context())).Mode, admin.ActivePassive)
}

func TestTheSpoolsNumbersHideNoLaterPublish(t *testing.T) {
	var streams wiring
	c := startActiveActive(t, 3, traits{tune: streams.tune})
	c.mirror(onNodes("n2"))
	minority, majority := c.members[2], c.members[0].client()
	majority.declare("ha")
	publisher := minority.client()
	publisher.fill("ha", 10)

	swallowed := streams.swallow(minority, c.members[1])
	onItsWay := must(publisher.PublishWithDeferredConfirm("", "ha", false, false, saying("spooled")))
	eventually(t, "it is on its way", swallowed)
	minority.isolate()
	equal(t, "confirmed", publisher.confirmed(onItsWay), true)
	must(majority.QueueDelete("ha", false, false, false))
	majority.declare("ha")
	minority.rejoin()
	minority.awaitEmptySpool()
	publisher.send("", "ha", saying("later"))
	majority.expect("ha", "spooled later")
}

func TestATransactionKeepsItsOrderInTheSpool(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	minority, majority := c.members[2], c.members[0].client()
	majority.declare("q")
	other := minority.client()
	worker := client{must(other.connection.Channel()), t, other.connection}
	check(worker.Tx())
	worker.post("q", "first")
	check(worker.Qos(1, 0, false)) // which is answered once that is routed
	minority.isolate()
	other.send("", "q", saying("other"))
	worker.post("q", "second")
	check(worker.TxCommit())
	minority.rejoin()
	minority.awaitEmptySpool()
	majority.expect("q", "other first second")
}

package broker_test

import (
	"context"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/internal/wire"
)

func TestADrainConfirmsExactlyWhatItKeeps(t *testing.T) {
	p := startPair(t)
	c := p.active.client()
	c.declare("q")
	must(c.QueueDeclare("auto", true, true, false, false, nil))
	c.consume("auto", 0)
	closes := c.connectionCloses()

	r := p.active.raw(0)
	call[*wire.ConfirmSelectOk](r, &wire.ConfirmSelect{})
	background(t, func(context.Context) {
		for i := 0; i < 1_000_000 && r.out.Flush(r.socket) == nil; i++ {
			r.publish(&wire.BasicPublish{RoutingKey: []byte("q")}, numbered(i).Body)
		}
	})
	eventually(t, "publishes flow", func() bool { return c.ready("q") > 1000 })
	check(p.active.service.Drain(t.Context()))
	p.active.service.Close("handover")
	check(p.active.writer.Close(t.Context()))

	var confirmed uint64
	for m, err := r.method(); err == nil; m, err = r.method() {
		if ack, ok := m.(*wire.BasicAck); ok {
			confirmed = ack.DeliveryTag
		}
	}
	equal(t, "the reason", receive(t, closes).Reason, "CONNECTION_FORCED - handover")
	c = p.failOver().client()
	equal(t, "kept", c.ready("q"), int(confirmed))
	equal(t, "the auto-delete queue exists", c.exists("auto"), true)
}

func TestANodeCanStandDownAndComeBack(t *testing.T) {
	p := startPair(t)
	first, second := p.active, p.passive
	c := first.client()
	c.declare("q")
	c.send("", "q", numbered(0))
	closes := c.connectionCloses()

	p.stopFollowing()
	second.lead(2, first.self)
	awaitDone(t, "the first is deposed", first.service.Done())
	equal(t, "the deposed service has an error", first.service.Err() != nil, true)
	equal(t, "its client is cut off before Close", c.connection.IsClosed(), false)
	first.service.Close("deposed")
	equal(t, "the code", receive(t, closes).Code, amqp.ConnectionForced)
	stop := first.follow()
	second.client().send("", "q", numbered(1))

	stop()
	first.lead(3, second.self)
	first.client().send("", "q", numbered(2))
	first.service.Close("once more in the same epoch")
	first.activate()
	deliveries := first.client().consume("q", 0)
	for i := range 3 {
		equal(t, "the message", number(receive(t, deliveries)), i)
	}
}

func TestADismissalClosesNoConnectionThatIsOwedAConfirm(t *testing.T) {
	p := startPair(t)
	c, service := p.active.client(), p.active.service
	c.declare("q")
	closed := c.connectionCloses()
	p.cut()
	confirmation := must(c.PublishWithDeferredConfirm("", "q", false, false, numbered(0)))
	eventually(t, "it has been taken", func() bool { return service.Totals().MessageStats.Publish == 1 })
	hurried, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, service.Dismiss(hurried, "passive"), "canceled")

	link(p.active, p.passive)
	check(service.Dismiss(t.Context(), "passive"))
	equal(t, "confirmed", c.confirmed(confirmation), true)
	wantError(t, receive(t, closed), "passive")
}

func TestADismissalHoldsNoClientForAnother(t *testing.T) {
	p := startPair(t)
	owed, idle, service := p.active.client(), p.active.client(), p.active.service
	owed.declare("q")
	closed := idle.connectionCloses()
	p.cut()
	confirmation := must(owed.PublishWithDeferredConfirm("", "q", false, false, numbered(0)))
	eventually(t, "it has been taken", func() bool { return service.Totals().MessageStats.Publish == 1 })
	dismissed := make(chan error, 1)
	go func() { dismissed <- service.Dismiss(t.Context(), "passive") }()
	wantError(t, receive(t, closed), "passive")

	link(p.active, p.passive)
	check(receive(t, dismissed))
	equal(t, "confirmed", owed.confirmed(confirmation), true)
}

func TestADismissalAnswersATransactionThatIsCommitting(t *testing.T) {
	const count = 8
	cluster := startActiveActive(t, 3, traits{})
	cluster.leader().client().declare("q")
	front, committed := cluster.member("n2"), make(chan error, count)
	var channels []*amqp.Channel
	for range count {
		tx := must(front.dial().Channel())
		check(tx.Tx())
		check(tx.Publish("", "q", false, false, numbered(0)))
		check(tx.Qos(1, 0, false)) // the publish has been routed
		channels = append(channels, tx)
	}
	front.cutOff()
	for _, tx := range channels {
		go func() { committed <- tx.TxCommit() }()
	}
	eventually(t, "all are under way", func() bool { return front.service.Totals().MessageStats.Publish == count })
	dismissed := make(chan error, 1)
	go func() { dismissed <- front.service.Dismiss(t.Context(), "passive") }()
	front.rejoin()
	for range count {
		equal(t, "the commit's error", receive(t, committed), nil)
	}
	check(receive(t, dismissed))
}

package broker_test

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

// sendTen puts each of ten messages in a block of its own, which no later damage can pass off as a torn write.
func (n *node) sendTen(size int) {
	c := n.client()
	c.declareWith("q", deadLetteringTo("dead", amqp.Table{}))
	for i := range 10 {
		c.send("", "q", labelled(i, size))
	}
	c.declare("dead", "later", "last")
}

func lossesOf(b *broker.Broker) string { return fmt.Sprint(b.Damage().Losses) }

func TestALostMessageIsNamedAndTheRestAreServed(t *testing.T) {
	t.Parallel()
	const size, named = 90, `lost message 4 of queue "q" in vhost "/"`
	others := []int{0, 1, 2, 4, 5, 6, 7, 8, 9}
	consume := func(c client, queue string, noAck bool) {
		deliveries := must(c.Consume(queue, "", noAck, false, false, false, nil))
		for _, i := range others {
			isLabelled(c.t, receive(c.t, deliveries), i, size)
		}
	}
	get := func(c client) {
		for _, i := range others {
			isLabelled(c.t, c.get("q"), i, size)
		}
	}
	for name, find := range map[string]func(*node){
		"by a consumer":              func(n *node) { consume(n.client(), "q", false) },
		"by a consumer without acks": func(n *node) { consume(n.client(), "q", true) },
		"by a get":                   func(n *node) { get(n.client()) },
		"by a trim":                  func(n *node) { n.trimAll(); get(n.client()) },
		"by a scrub": func(n *node) {
			must(n.volume.Verify(t.Context(), func(int64, int64) {}))
			check(n.broker.Inspect(t.Context()))
			equal(t, "the losses", lossesOf(n.broker), "["+named+"]")
		},
		"as it is dead-lettered": func(n *node) {
			c := n.client()
			n.setPolicy("^q$", admin.Table{"max-length": 0})
			consume(c, "dead", false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := startCramped(t)
			n.sendTen(size)
			n.stopWithCheckpoint()
			n.spoil(labelled(3, size).Body)
			n.restart(2)
			find(n)
			eventually(t, "it is named", func() bool { return n.broker.Damage().LostMessages > 0 })
			n.trimAll()
			n.restart(3)
			equal(t, "the losses", lossesOf(n.broker), "["+named+"]")
		})
	}
}

func TestALargeMessageThatIsLostEndsOneConnection(t *testing.T) {
	t.Parallel()
	const size = 90
	n := startCramped(t)
	c := n.client()
	c.declareWith("q", deadLetteringTo("dead", amqp.Table{}))
	c.send("", "q", amqp.Publishing{Body: append([]byte("the first of several blocks"), make([]byte, 2<<20)...)})
	n.sendTen(size)
	n.stopWithCheckpoint()
	n.spoil([]byte("the first of several blocks"))
	n.restart(2)
	if d, _, err := n.client().Get("q", false); err == nil {
		t.Fatalf("got %.9q, though the first body is lost", d.Body)
	}
	isLabelled(t, n.client().get("q"), 0, size)
	eventually(t, "it is named", func() bool { return strings.Contains(lossesOf(n.broker), "message 1 of") })
}

func TestReplayGoesOnPastALostBlock(t *testing.T) {
	t.Parallel()
	const size = 90
	for spoilt, want := range map[string]struct {
		queue   string
		missing int
		named   string
	}{
		string(labelled(3, size).Body): {"q", 3, `message 4 of queue "q"`},
		"x-dead-letter-exchange":       {"warren.recovered.1", -1, "lost blocks"},
	} {
		n := startCramped(t)
		n.sendTen(size)
		n.crash()
		n.removeCheckpoint()
		n.spoil([]byte(spoilt))
		n.restart(2)
		n.trimAll()
		n.restart(3)
		for i := range 10 {
			if i != want.missing {
				isLabelled(t, n.client().get(want.queue), i, size)
			}
		}
		if losses := lossesOf(n.broker); !strings.Contains(losses, want.named) {
			t.Errorf("the losses are %s, want %s among them", losses, want.named)
		}
	}
}

func TestMessagesAreRecoveredWhenTheSnapshotIsLost(t *testing.T) {
	const size = 90
	n := startCramped(t)
	n.sendTen(size)
	n.trimAll()
	n.client().declare("after", "that")
	n.crash()
	n.removeCheckpoint()
	n.spoil([]byte("Default virtual host"))
	n.restart(2)
	c := n.client()
	for i := range 10 {
		isLabelled(t, c.get("warren.recovered.1"), i, size)
	}
}

func TestADamagedMessageWaitsForANodeThatIsAway(t *testing.T) {
	t.Parallel()
	const size = 90
	p := startPairWith(t, traits{cramped: true, copies: 2})
	n := p.active
	n.sendTen(size)
	n.stopWithCheckpoint()
	n.spoil(labelled(0, size).Body)
	n.restart(2)
	deliveries := n.client().consume("q", 0)
	for i := 1; i < 10; i++ {
		isLabelled(t, receive(t, deliveries), i, size)
	}
	equal(t, "set aside", n.broker.Damage().UnreadableMessages, 1)

	link(n, p.passive)
	isLabelled(t, receive(t, deliveries), 0, size)
	equal(t, "lost", n.broker.Damage().LostMessages, 0)
}

// damagedAway has ten messages that cannot be read until the function that it returns brings a peer back.
func damagedAway(t *testing.T, size int) (n *node, repair func()) {
	p := startPairWith(t, traits{cramped: true, copies: 2})
	p.active.sendTen(size)
	p.active.stopWithCheckpoint()
	p.active.spoil([]byte("<000000"))
	p.active.restart(2)
	return p.active, func() { link(p.active, p.passive) }
}

func TestAGetWithoutAcksCostsNoMoreThanOneDamagedMessage(t *testing.T) {
	t.Parallel()
	const size = 90
	n, repair := damagedAway(t, size)
	c := n.client()
	if d, found, err := c.Get("q", true); found || err != nil {
		t.Fatalf("got %q and error %v", d.Body, err)
	}
	equal(t, "deleting it as empty", c.verdict(func(c client) error { return errorOf(c.QueueDelete("q", false, true, false)) })[:3], "406")
	equal(t, "set aside", n.broker.Damage().UnreadableMessages, 9)

	repair()
	deliveries := must(c.Consume("q", "", true, false, false, false, nil))
	for i := 1; i < 10; i++ {
		isLabelled(t, receive(t, deliveries), i, size)
	}
	eventually(t, "they are removed", func() bool { return operate(n).queue("/", "q").Messages == 0 })
}

func TestADamagedLetterIsForwardedOnceItIsRepaired(t *testing.T) {
	t.Parallel()
	const size = 90
	n, repair := damagedAway(t, size)
	n.setPolicy("^q$", admin.Table{"max-length": 0})
	eventually(t, "they are set aside", func() bool { return n.broker.Damage().UnreadableMessages == 10 })
	check(n.service.Admin().ClearPolicy(t.Context(), "/", "^q$"))
	repair()
	eventually(t, "they are forwarded", func() bool { return operate(n).queue("/", "dead").Messages == 10 })
}

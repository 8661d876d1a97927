package broker_test

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/internal/wire"
)

func TestABacklogOutlivesTheBlocksThatItCameIn(t *testing.T) {
	t.Parallel()
	const count, size, large, acked, held = 1500, 200, 300 << 10, 5, 10
	successions := pairSuccessions()
	successions["takeover by a node that came late"] = func(p *pair) *node {
		late := newNodeWith(p.active.t, "n3", traits{cramped: true})
		link(p.active, late)
		end := p.active.volume.Status().End
		eventually(late.t, "it has a copy", func() bool { return late.volume.Status().Committed >= end })
		p.active.crash()
		late.lead(2)
		return late
	}
	for name, succeed := range successions {
		t.Run(name, func(t *testing.T) {
			p := startPairWith(t, traits{cramped: true})
			c := p.active.client()
			c.declare("worked", "untouched")
			c.declareExchange("both", "fanout", nil)
			check(c.QueueBind("worked", "", "both", false, nil))
			check(c.QueueBind("untouched", "", "both", false, nil))
			c.fillLabelled("both", "", count, size)
			c.send("both", "", labelled(count, large))
			for i := range acked + held {
				if d := c.get("worked"); i%3 == 1 {
					check(d.Ack(false))
				}
			}
			c.awaitCommit("worked")
			p.active.trimAll()
			p.active.trimAll()

			c = succeed(p).client()
			c.send("both", "", labelled(count+1, size))
			for _, queue := range []string{"worked", "untouched"} {
				deliveries := c.consume(queue, 0)
				for i := range count + 2 {
					seen := queue == "worked" && i < acked+held
					if seen && i%3 == 1 {
						continue
					}
					d, bodyBytes := receive(t, deliveries), size
					if i == count {
						bodyBytes = large
					}
					isLabelled(t, d, i, bodyBytes)
					equal(t, "redelivered", d.Redelivered, seen)
				}
			}
		})
	}
}

func TestSpaceFollowsWhatIsLive(t *testing.T) {
	t.Parallel()
	const size = 1 << 10
	p := startPairWith(t, traits{cramped: true})
	c := p.active.client()
	c.declare("old")
	for range 2000 * size / crampedStepBytes { // as at full scale, no block is larger than a step
		c.fillLabelled("", "old", crampedStepBytes/size, size)
	}
	live, rounds := p.active.logBytes(), 0
	p.active.churn(func() bool {
		if used := p.active.logBytes(); used > 2*live+7*crampedStepBytes {
			t.Fatalf("the volume takes %d bytes for %d that are live", used, live)
		}
		rounds++
		return rounds == 100
	})

	must(c.QueuePurge("old", false))
	for _, n := range []*node{p.active, p.passive} {
		eventually(t, n.self.Node+" has given the space back", func() bool { return diskBytes(n.path("home")) < live/4 })
	}
}

func TestTheScratchVolumeIsTrimmedToo(t *testing.T) {
	t.Parallel()
	const count, size = 1200, 100
	n := startCramped(t)
	c := n.client()
	must(c.QueueDeclare("old", false, false, false, false, nil))
	must(c.QueueDeclare("churn", false, false, false, false, nil))
	c.fillLabelled("", "old", count, size)
	c.fillLabelled("", "churn", 2000, 64<<10)
	full := diskBytes(n.path("scratch"))
	must(c.QueuePurge("churn", false))
	eventually(t, "the space is back", func() bool { return diskBytes(n.path("scratch")) < full*3/4 })
	deliveries := c.consume("old", 0)
	for i := range count {
		isLabelled(t, receive(t, deliveries), i, size)
	}
}

func TestWhatClientsHoldSurvivesATrim(t *testing.T) {
	t.Parallel()
	for _, size := range []int{100, 300 << 10} {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			n := startCramped(t)
			c, transactor := n.client(), n.transactor()
			c.declare("dead", "later")
			c.declareWith("q", deadLetteringTo("dead", amqp.Table{}))
			c.fillLabelled("", "q", 3, size)
			toRequeue, toReject, requeuedEarly := c.get("q"), c.get("q"), c.get("q")
			check(requeuedEarly.Nack(false, true))
			check(transactor.Publish("", "later", false, false, labelled(9, size)))
			transactor.awaitCommit("later")
			n.trimAll()

			check(toRequeue.Nack(false, true))
			check(toReject.Reject(false))
			check(transactor.TxCommit())
			isLabelled(t, c.get("q"), 0, size)
			isLabelled(t, c.get("q"), 2, size)
			n.trimAll()
			n.restart(2)
			isLabelled(t, n.client().get("dead"), 1, size)
			isLabelled(t, n.client().get("later"), 9, size)
		})
	}
}

func TestAConsumerThatStopsReadingHoldsUpNoTrim(t *testing.T) {
	t.Parallel()
	const count, size = 300, 64 << 10
	n := startCramped(t)
	c := n.client()
	c.declare("q")
	c.fillLabelled("", "q", count, size)
	stalled, resume := n.stallingClient()
	deliveries := must(stalled.Consume("q", "", true, false, false, false, nil))
	eventually(t, "deliveries have begun", func() bool { return c.ready("q") < count })
	n.trimAll()
	if c.ready("q") == 0 {
		t.Fatal("the sockets' buffers took the whole queue")
	}
	resume()
	for i := range count {
		isLabelled(t, receive(t, deliveries), i, size)
	}
}

func TestAPublisherThatStallsInMidMessageHoldsUpNoTrim(t *testing.T) {
	n := startCramped(t)
	n.client().declare("q")
	r, message := n.raw(0), labelled(7, 600<<10)
	call[*wire.ConfirmSelectOk](r, &wire.ConfirmSelect{})
	before := n.logBytes()
	r.out.Method(1, &wire.BasicPublish{RoutingKey: []byte("q")})
	r.out.Header(1, wire.ContentHeader{BodySize: uint64(len(message.Body)), Properties: noProperties})
	r.out.Body(1, message.Body[:300<<10], rawFrameMax)
	r.flush()
	eventually(t, "a chunk is stored", func() bool { return n.logBytes() > before+100<<10 })
	n.trimAll()

	r.out.Body(1, message.Body[300<<10:], rawFrameMax)
	await[*wire.BasicAck](r)
	n.restart(2)
	isLabelled(t, n.client().get("q"), 7, 600<<10)
}

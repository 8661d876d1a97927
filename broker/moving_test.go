package broker_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

var (
	stepsOut = []string{"found", "copy", "seal", "settle", "finish", "complete", "switch"}
	stepsIn  = []string{"copy", "seal", "finish", "complete", "switch"}
)

// trap holds the moves that reach a step, until release is closed.
type trap struct {
	cluster         *cluster
	armed           atomic.Bool
	caught, release chan struct{}
}

func (c *cluster) trapAt(step string) *trap {
	trap := &trap{cluster: c, caught: make(chan struct{}, 8), release: make(chan struct{})}
	c.step = func(_ *member, name string) {
		if name == step && trap.armed.Load() {
			trap.caught <- struct{}{}
			select {
			case <-trap.release:
			case <-c.t.Context().Done():
			}
		}
	}
	return trap
}

// catch starts the moves of so many queues, and returns once all are held.
func (trap *trap) catch(homeward bool, queues int) {
	c := trap.cluster
	if trap.armed.Store(true); homeward {
		c.unmirror()
	} else {
		c.mirror(everywhere)
	}
	for range queues {
		receive(c.t, trap.caught)
	}
	trap.armed.Store(false)
}

// trickle publishes numbers one at a time. It returns a function that stops it, and wants each of them in the queue once.
func trickle(t testing.TB, from *member, queue string) (audit func()) {
	publisher, sent := from.client(), 0
	stop := background(t, func(ctx context.Context) {
		for ; ctx.Err() == nil; sent++ {
			confirmation, err := publisher.PublishWithDeferredConfirm("", queue, false, false, numbered(sent))
			if err != nil {
				t.Errorf("publish %d: %v", sent, err)
				return
			}
			if acked, err := confirmation.WaitContext(t.Context()); !acked {
				t.Errorf("message %d was not confirmed: %v", sent, err)
				return
			}
		}
	})
	return func() {
		stop()
		from.client().wantNumbers(queue, sent)
	}
}

func TestAMoveOutlastsACrashAtEachStep(t *testing.T) {
	t.Parallel()
	for role, victim := range map[string]string{"active": "n1", "mirror": "n3"} {
		for way, steps := range map[string][]string{"out": stepsOut, "in": stepsIn} {
			for _, step := range steps {
				t.Run(role+"/"+way+"/"+step, func(t *testing.T) { crashInMove(t, victim, way == "in", step) })
			}
		}
	}
}

// crashInMove moves two queues: one that has a consumer, and one in which a publish that was taken twice would stay.
func crashInMove(t *testing.T, victim string, homeward bool, step string) {
	c := startActiveActive(t, 3, traits{cramped: true})
	front, queues := c.member("n2"), []string{"ha", "ha-backlog"}
	trap := c.trapAt(step)
	if homeward {
		c.mirror(everywhere)
	}
	front.client().declare(queues...)
	s, audit := startStream(t, front, front, "ha"), trickle(t, front, "ha-backlog")
	s.flows()

	trap.catch(homeward, len(queues))
	c.member(victim).cutOff()
	close(trap.release)
	c.fail(c.member(victim))
	s.flows()
	c.member(victim).revive()
	for _, queue := range queues {
		if homeward {
			c.awaitHome(queue)
		} else {
			c.awaitPlace(queue, "", "n1", "n2", "n3")
		}
	}
	s.flows()
	s.stop()
	audit()
}

func TestAQueueCanBeDeletedAtEachStepOfAMove(t *testing.T) {
	t.Parallel()
	for way, steps := range map[string][]string{"out": stepsOut, "in": stepsIn} {
		for i, step := range steps {
			t.Run(way+"/"+step, func(t *testing.T) {
				c := startActiveActive(t, 2, traits{})
				trap, client := c.trapAt(step), c.member("n2").client()
				if way == "in" {
					c.mirror(everywhere)
				}
				c.member("n1").declareFilled("ha", 10)
				trap.catch(way == "in", 1)
				deleted := make(chan int, 1)
				go func() { deleted <- must(client.QueueDelete("ha", false, false, false)) }()
				if i <= slices.Index(steps, "seal") { // it is still served
					eventually(t, "it is empty or gone", func() bool {
						q, _ := c.mirroring().Queue(t.Context(), "/", "ha")
						return q.Messages == 0
					})
				}
				close(trap.release)
				equal(t, "messages deleted", receive(t, deleted), 10)
				for _, m := range c.members {
					eventually(t, "no copy is left", func() bool { return !m.broker.HasLeftovers() })
				}
				client.declare("ha")
				equal(t, "messages in its namesake", client.ready("ha"), 0)
			})
		}
	}
}

func TestAQueueIsServedBetweenMovesThatFail(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	var tries atomic.Int32
	service := c.members[0].service
	c.step = func(_ *member, step string) {
		if step == "copy" {
			tries.Add(1)
			service.SetAlarm("the disk is full")
		}
	}
	c.mirror(everywhere)
	client := c.members[0].client()
	client.declare("ha")
	client.fill("ha", 100)
	epoch := func() uint64 { return c.members[0].broker.FirstMirrorEpoch() }
	first := epoch()
	c.unmirror()
	eventually(t, "the move has failed", func() bool { return epoch() > first })
	client.wantNumbers("ha", 100)
	equal(t, "tries", tries.Load(), 1)
}

func TestANonDurableQueueIsMirroredToo(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	client := c.members[1].client()
	for _, queue := range []string{"ha", "plain"} {
		must(client.QueueDeclare(queue, false, false, false, false, amqp.Table{"x-max-priority": 3}))
		client.fill(queue, 100)
	}
	c.mirror(admin.Table{"ha-mode": "all"})
	c.awaitPlace("ha", "n1", "n2", "n3")
	c.fail(c.members[0])
	c.awaitPlace("ha", "n2", "n3")
	equal(t, "the one that was not mirrored exists", client.exists("plain"), false)
	c.unmirror()
	c.awaitHome("ha")
	equal(t, "durable", c.queue("ha").Durable, false)
	client.wantNumbers("ha", 100)
}

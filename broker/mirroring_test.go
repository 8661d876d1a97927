package broker_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

var everywhere = admin.Table{"ha-mode": "all", "ha-sync-mode": "automatic"}

// stream is a publisher and a consumer that may never lose their connections.
type stream struct {
	t                   testing.TB
	confirmed, received atomic.Int64
	stop                func()
}

// startStream fails the test on a nack, a gap, a message out of order, or a repeat that is not flagged.
func startStream(t testing.TB, from, to *member, queue string) *stream {
	s, publisher := &stream{t: t}, from.client()
	deliveries := to.client().consume(queue, 100)
	var consuming sync.WaitGroup
	ended, end := context.WithCancel(context.Background())
	consuming.Go(func() { s.consume(ended, deliveries) })
	stopPublishing := background(t, func(ctx context.Context) { s.publish(ctx, publisher, queue) })
	s.stop = sync.OnceFunc(func() {
		defer consuming.Wait()
		defer end()
		stopPublishing()
		eventually(t, "all is received", func() bool { return t.Failed() || s.received.Load() == s.confirmed.Load() })
	})
	t.Cleanup(s.stop)
	return s
}

func (s *stream) publish(ctx context.Context, c client, queue string) {
	var window []*amqp.DeferredConfirmation
	for next := 0; ctx.Err() == nil || len(window) > 0; {
		if ctx.Err() == nil && len(window) < 50 {
			confirmation, err := c.PublishWithDeferredConfirm("", queue, false, false, numbered(next))
			if err != nil {
				s.t.Errorf("publish %d: %v", next, err)
				return
			}
			window, next = append(window, confirmation), next+1
			continue
		}
		waiting, cancel := context.WithTimeout(context.Background(), patience)
		acked, err := window[0].WaitContext(waiting)
		if cancel(); !acked {
			s.t.Errorf("message %d was not confirmed: %v", s.confirmed.Load(), err)
			return
		}
		window = window[1:]
		s.confirmed.Add(1)
	}
}

func (s *stream) consume(ctx context.Context, deliveries <-chan amqp.Delivery) {
	// A redelivery starts again from some message, and goes on in order. A duplicate publish would break that order.
	for last := -1; ; {
		select {
		case <-ctx.Done():
			return
		case d, open := <-deliveries:
			if !open {
				s.t.Error("the consumer was cancelled")
				return
			}
			n, next := must(strconv.Atoi(string(d.Body))), int(s.received.Load())
			if n > next || n < next && !d.Redelivered {
				s.t.Errorf("got message %d after %d, with %d expected; redelivered: %t", n, last, next, d.Redelivered)
				return
			}
			if last = n; n == next {
				s.received.Add(1)
			}
			_ = d.Ack(false)
		}
	}
}

// flows waits until more has come through.
func (s *stream) flows() {
	s.t.Helper()
	enough := s.confirmed.Load() + 200
	eventually(s.t, "messages flow", func() bool { return s.t.Failed() || s.received.Load() >= enough })
	if s.t.Failed() {
		s.t.FailNow()
	}
}

func TestTheModeChangesUnderLoad(t *testing.T) {
	c := startCluster(t, 3, traits{cramped: true})
	n1 := c.members[0]
	c.mirror(admin.Table{"ha-mode": "nodes", "ha-params": []string{"rabbit@n2", "n3"}})
	n1.client().declare("ha")
	s := startStream(t, n1, n1, "ha")
	s.flows()
	equal(t, "mirrored while active-passive", c.queue("ha").Mirrored, false)

	for range 2 {
		c.setMode(admin.ActiveActive)
		c.awaitPlace("ha", "", "n2", "n3")
		s.flows()
		c.setMode(admin.ActivePassive)
		c.awaitHome("ha")
		s.flows()
	}
	s.stop()
	for _, m := range c.members {
		eventually(t, "no copy is left", func() bool { return !m.broker.HasLeftovers() })
	}
}

func TestClientsOfOtherNodesOutlastAMaster(t *testing.T) {
	for name, victim := range map[string]int{"the active": 0, "another": 2} {
		t.Run(name, func(t *testing.T) {
			c := startActiveActive(t, 3, traits{cramped: true})
			master, front := c.members[victim], c.members[1]
			c.mirror(everywhere)
			master.client().declare("ha", "on home", "ha-backlog")
			c.awaitPlace("ha", master.self.Node, "n2", c.members[2-victim].self.Node)
			streams := []*stream{startStream(t, front, c.members[2-victim], "ha"), startStream(t, c.members[2-victim], front, "on home")}

			// With no consumer, a publish that was taken twice stays to be counted.
			backlog := &stream{t: t}
			publisher := front.client()
			stop := background(t, func(ctx context.Context) { backlog.publish(ctx, publisher, "ha-backlog") })
			flows := func() {
				for _, s := range streams {
					s.flows()
				}
			}
			flows()
			c.fail(master)
			flows()
			master.revive()
			c.awaitPlace("ha", "", "n1", "n2", "n3")
			flows()
			stop()
			equal(t, "messages", front.client().ready("ha-backlog"), int(backlog.confirmed.Load()))
			for _, s := range streams {
				s.stop()
			}
		})
	}
}

package broker_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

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
			n, next := number(d), int(s.received.Load())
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

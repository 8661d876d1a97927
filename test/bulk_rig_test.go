package test

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/internal/lab"
)

// bulk is a queue that is filled and drained as fast as the client can, with no faults meanwhile.
type bulk struct {
	t         testing.TB
	c         *lab.Cluster
	queue     string
	bodyBytes int
}

func (b bulk) open(ctx context.Context) *amqp.Channel {
	_, channel, err := connect(ctx, b.c, lab.VIP4.Addr())
	must(b.t, err)
	_, err = channel.QueueDeclare(b.queue, true, false, false, false, nil)
	must(b.t, err)
	return channel
}

// fill publishes numbered messages. It waits for the confirms, and for room, after each 2 MiB.
func (b bulk) fill(count int, room func(published int)) {
	ctx, cancel := context.WithCancel(b.t.Context())
	defer cancel()
	channel, body, window := b.open(ctx), make([]byte, b.bodyBytes), max(1, 2<<20/b.bodyBytes)
	var pending []*amqp.DeferredConfirmation
	for i := range count {
		binary.BigEndian.PutUint64(body, uint64(i))
		confirmation, err := channel.PublishWithDeferredConfirm("", b.queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
		must(b.t, err)
		if pending = append(pending, confirmation); len(pending) == window || i == count-1 {
			if slices.ContainsFunc(pending, func(p *amqp.DeferredConfirmation) bool { return !p.Wait() }) {
				b.t.Fatalf("not every message of %s up to %d was confirmed", b.queue, i)
			}
			pending = pending[:0]
			room(i + 1)
		}
	}
}

func anyRoom(int) {}

// drain demands the numbered messages in order, and counts them in received.
func (b bulk) drain(count int, received *atomic.Int64) {
	const prefetch = 256
	ctx, cancel := context.WithCancel(b.t.Context())
	defer cancel()
	channel := b.open(ctx)
	must(b.t, channel.Qos(prefetch, 0, false))
	deliveries, err := channel.Consume(b.queue, "", false, false, false, false, nil)
	must(b.t, err)
	for i := range count {
		d := <-deliveries
		if len(d.Body) != b.bodyBytes || binary.BigEndian.Uint64(d.Body) != uint64(i) {
			b.t.Fatalf("%s gave %d bytes that start with %.8x, in place of message %d", b.queue, len(d.Body), d.Body, i)
		}
		if received.Add(1); i%(prefetch/4) == 0 || i == count-1 {
			must(b.t, d.Ack(true))
		}
	}
	must(b.t, channel.Close())
}

// churn has a publisher and a consumer pass messages through the queue, with about 64 MiB in it at most.
func (b bulk) churn(count int) {
	var received atomic.Int64
	var consumer sync.WaitGroup
	consumer.Go(func() { b.drain(count, &received) })
	defer consumer.Wait()
	b.fill(count, func(published int) {
		for (int64(published)-received.Load())*int64(b.bodyBytes) > 64<<20 && !b.t.Failed() {
			time.Sleep(time.Millisecond)
		}
	})
}

package broker_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// pipeline is a publisher with a confirm window and a consumer that acks each message.
type pipeline struct{ publisher, consumer *raw }

const confirmWindow = 1000

func newPipeline(n *node) pipeline {
	p := pipeline{n.raw(0), n.raw(0)}
	call[*wire.QueueDeclareOk](p.publisher, &wire.QueueDeclare{Queue: "q", Durable: true})
	call[*wire.ConfirmSelectOk](p.publisher, &wire.ConfirmSelect{})
	call[*wire.BasicQosOk](p.consumer, &wire.BasicQos{PrefetchCount: confirmWindow})
	call[*wire.BasicConsumeOk](p.consumer, &wire.BasicConsume{Queue: "q"})
	return p
}

func (p pipeline) run(count, bodyBytes int) {
	var consuming sync.WaitGroup
	consuming.Go(func() {
		ack := &wire.BasicAck{}
		for i := 1; i <= count; i++ {
			ack.DeliveryTag = must(p.consumer.method()).(*wire.BasicDeliver).DeliveryTag
			if p.consumer.out.Method(1, ack); i%100 == 0 {
				p.consumer.flush()
			}
		}
	})
	publish, body := &wire.BasicPublish{RoutingKey: []byte("q")}, make([]byte, bodyBytes)
	for sent, confirmed := 0, 0; confirmed < count; {
		for ; sent < min(count, confirmed+confirmWindow); sent++ {
			if p.publisher.publish(publish, body); p.publisher.out.Len() > 128<<10 {
				p.publisher.flush()
			}
		}
		p.publisher.flush()
		confirmed = int(must(p.publisher.method()).(*wire.BasicAck).DeliveryTag)
	}
	consuming.Wait()
}

func TestAllocationsAreByTheBatch(t *testing.T) {
	const count = 50_000
	headers := must(wire.EncodeTable(wire.Table{"trace": "id", "CC": []any{"nowhere"}}))
	for name, properties := range map[string]wire.Properties{"plain": {}, "headers and a TTL": {Headers: headers, Expiration: []byte("3600000")}} {
		p := newPipeline(start(t))
		p.publisher.properties = must(properties.Append(nil))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		p.run(count, 16)
		runtime.ReadMemStats(&after)
		if each := float64(after.Mallocs-before.Mallocs) / count; each > 0.5 {
			t.Errorf("%s: %.2f allocations a message", name, each)
		}
	}
}

// BenchmarkPublishConfirmConsume includes the clients and one synced copy.
func BenchmarkPublishConfirmConsume(b *testing.B) {
	for _, bodyBytes := range []int{16, 1024} {
		b.Run(fmt.Sprintf("%dB", bodyBytes), func(b *testing.B) {
			p := newPipeline(start(b))
			b.ReportAllocs()
			b.ResetTimer()
			p.run(b.N, bodyBytes)
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msg/s")
		})
	}
}

// BenchmarkActivate is the broker's share of a takeover with 10,000 queues.
func BenchmarkActivate(b *testing.B) {
	n := start(b)
	c := n.client()
	for i := range 10_000 {
		must(c.QueueDeclare(fmt.Sprint(i), true, false, false, true, nil))
	}
	c.awaitCommit("0")
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		n.service.Close("done")
		stop := n.follow()
		stop()
		b.StartTimer()
		n.activate()
	}
}

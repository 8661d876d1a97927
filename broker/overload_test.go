package broker_test

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/internal/wire"
)

func TestAConsumerThatStopsReadingHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	const total = 1000 // of 64 KiB: far more than socket buffers take
	n := start(t)
	c := n.client()
	c.declare("q")
	stuck := n.raw(0)
	call[*wire.BasicConsumeOk](stuck, &wire.BasicConsume{Queue: "q"})
	for range total {
		c.send("", "q", amqp.Publishing{Body: make([]byte, 64<<10)})
	}
	left := c.ready("q")
	if left < total/2 {
		t.Fatalf("the stuck consumer was given %d messages", total-left)
	}
	deliveries := c.consume("q", 0)
	for range total / 2 {
		receive(t, deliveries)
	}
	check(n.service.Drain(t.Context()))
	n.service.Close("done")
}

func TestAPublisherThatStopsReadingIsNoLongerRead(t *testing.T) {
	n := start(t)
	n.raw(0).publishUntilUnread(&wire.BasicPublish{RoutingKey: []byte("nowhere"), Mandatory: true})
	n.client().declare("others are served")
}

func TestAPublisherIsNotReadWhileNothingCommits(t *testing.T) {
	p := startPair(t)
	p.active.client().declare("q")
	r := p.active.raw(0)
	p.cut()
	r.publishUntilUnread(&wire.BasicPublish{RoutingKey: []byte("q")})
}

func TestAClientThatDeclaresFasterThanTheCommitIsNotRead(t *testing.T) {
	p := startPair(t)
	r, padding := p.active.raw(0), wire.Table{"padding": strings.Repeat("x", 100<<10)}
	p.cut()
	r.sendUntilUnread(95, func() {
		r.out.Method(1, &wire.QueueDeclare{Queue: "q", Durable: true, NoWait: true, Arguments: padding})
		r.out.Method(1, &wire.QueueDelete{Queue: "q", NoWait: true})
	})
}

// heapBound fails the test if the live heap has grown by more than limit when the returned function is called.
func heapBound(t *testing.T, limitMiB int) func() {
	liveMiB := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // pools let go at the second
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc >> 20)
	}
	before := liveMiB()
	return func() {
		t.Helper()
		grown := liveMiB() - before
		if t.Logf("the heap grew by %d MiB", grown); grown > limitMiB {
			t.Errorf("the bound is %d MiB", limitMiB)
		}
	}
}

func TestAPublisherThatNeverWaitsAndAConsumerThatNeverReadsCostBoundedMemory(t *testing.T) {
	const total = 6000 // of 64 KiB: 375 MiB
	s := startSite(t, broker.Config{})
	bystander, hasty, stuck := s.client(), s.raw(0), s.raw(0)
	bystander.declare("flooded", "quiet")
	call[*wire.BasicConsumeOk](stuck, &wire.BasicConsume{Queue: "flooded"})
	call[*wire.ConfirmSelectOk](hasty, &wire.ConfirmSelect{})
	bounded, body := heapBound(t, 128), make([]byte, 64<<10)
	for i := range total {
		hasty.publish(&wire.BasicPublish{RoutingKey: []byte("flooded")}, body)
		hasty.flush()
		if i%2000 == 1999 {
			bounded()
			bystander.send("", "quiet", numbered(i))
			equal(t, "the bystander's message", number(bystander.get("quiet")), i)
		}
	}
	eventually(t, "all are kept", func() bool { return s.queue("/", "flooded").Messages == total })
}

func TestManyHalfSentMessagesCostBoundedMemoryAndArriveWhole(t *testing.T) {
	const channels, bodyBytes = 2000, 120 << 10 // 234 MiB
	s := startSite(t, broker.Config{})
	c, r := s.client(), s.raw(0)
	c.declare("q")
	bounded := heapBound(t, 128)
	body := func(id int) []byte { return bytes.Repeat([]byte{byte(id), byte(id >> 8)}, bodyBytes/2) }
	for id := 2; id < 2+channels; id++ {
		r.beginMessage(uint16(id), bodyBytes, noProperties)
		r.out.Body(uint16(id), body(id)[:bodyBytes-1], rawFrameMax)
		await[*wire.ChannelOpenOk](r)
	}
	call[*wire.BasicQosOk](r, &wire.BasicQos{})
	bounded()

	deliveries := c.consume("q", 10)
	for id := 2; id < 2+channels; id++ {
		r.out.Body(uint16(id), []byte{byte(id >> 8)}, rawFrameMax) // the last of its body
	}
	r.flush()
	for id := 2; id < 2+channels; id++ {
		d := receive(t, deliveries)
		equal(t, fmt.Sprint("the body from channel ", id, " is whole"), bytes.Equal(d.Body, body(id)), true)
		check(d.Ack(false))
	}
}

func (r *raw) beginMessage(channel uint16, bodyBytes uint64, properties []byte) {
	r.out.Method(channel, &wire.ChannelOpen{})
	r.out.Method(channel, &wire.BasicPublish{RoutingKey: []byte("q")})
	r.out.Header(channel, wire.ContentHeader{BodySize: bodyBytes, Properties: properties})
}

func TestHalfSentPropertiesAreLimited(t *testing.T) {
	t.Parallel()
	r := start(t).raw(0)
	large := must((&wire.Properties{Headers: must(wire.EncodeTable(wire.Table{"h": make([]byte, 120<<10)}))}).Append(nil))
	for id := range uint16(300) {
		r.beginMessage(2+id, 1, large)
	}
	r.flush()
	for {
		if refusal, ok := must(r.method()).(*wire.ConnectionClose); ok {
			equal(t, "the code", refusal.ReplyCode, wire.ResourceError)
			return
		}
	}
}

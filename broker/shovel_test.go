package broker_test

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

func TestAShovelMovesMessagesWholeInEachAckMode(t *testing.T) {
	t.Parallel()
	here, there := startNamed(t, "here"), startNamed(t, "there")
	sent := amqp.Publishing{
		ContentType: "a", ContentEncoding: "b", DeliveryMode: 2, Priority: 3, CorrelationId: "c", ReplyTo: "d", Expiration: "9000000", MessageId: "e",
		Timestamp: time.Unix(1_700_000_000, 0), Type: "f", UserId: "guest", AppId: "g", Body: bytes.Repeat([]byte{0, 0xCE, 7}, 100_000),
		Headers: amqp.Table{
			"t": true, "b": int8(-1), "B": uint8(2), "s": int16(-3), "u": uint16(4), "I": int32(-5), "i": uint32(6), "l": int64(1) << 60, "f": float32(1.5), "d": 2.5,
			"D": amqp.Decimal{Scale: 2, Value: -7}, "S": "\xff", "x": []byte{1}, "T": time.Unix(9, 0), "V": nil, "A": []any{int16(1), amqp.Table{"F": "deep"}},
		},
	}
	for _, mode := range []string{"on-confirm", "on-publish", "no-ack"} {
		here.declareFilled("in", 300)
		here.setShovel(fromInToOut+`, "ack-mode": %q, "src-prefetch-count": 50`, "amqp://", there.uri(), mode)
		there.awaitHolding("out", 300)
		there.wantNumbersAtLeastOnce("out", 300)

		here.client().send("", "in", sent)
		there.awaitHolding("out", 1)
		d := there.client().get("out")
		got := amqp.Publishing{
			Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority, CorrelationId: d.CorrelationId,
			ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
		}
		equal(t, "unchanged", reflect.DeepEqual(got, sent), true)
		check(d.Ack(false))
		here.awaitHolding("in", 0)
		there.awaitHolding("out", 0)
		here.awaitLinks("all are counted", func(s admin.LinkStatus) bool { return s.Shovels[0].Forwarded == 301 })
		check(here.ClearParameter(t.Context(), "/", admin.ShovelComponent, "s"))
		eventually(t, "it has stopped", func() bool { return here.queue("/", "in").Consumers == 0 })
	}
}

func TestAShovelKeepsItsPrefetchInFlightWithNoAnswer(t *testing.T) {
	t.Parallel()
	for _, pushes := range []bool{true, false} {
		from, to := startNamed(t, "from"), startNamed(t, "to")
		var release func()
		if pushes { // no confirm comes back
			haul := startLongHaul(t, to.address)
			from.setShovel(fromInToOut+`, "src-prefetch-count": 200`, "amqp://", haul.uri())
			from.awaitShovel(admin.LinkRunning, "")
			release = holdUp(t, &haul.homeward)
		} else { // no ack gets there
			haul := startLongHaul(t, from.address)
			to.setShovel(fromInToOut+`, "src-prefetch-count": 200`, haul.uri(), "amqp://")
			to.awaitShovel(admin.LinkRunning, "")
			release = holdUp(t, &haul.outward)
		}
		from.declareFilled("in", 500)
		to.awaitHolding("out", 200)
		equal(t, "messages that the source still has", from.holds("in"), 500)
		release()
		from.awaitHolding("in", 0)
		to.wantNumbersAtLeastOnce("out", 500)
	}
}

func TestAShovelHoldsOnlySoManyBytes(t *testing.T) {
	t.Parallel()
	here, there := startNamed(t, "here"), startNamed(t, "there")
	haul := startLongHaul(t, there.address)
	here.setShovel(fromInToOut, "amqp://", haul.uri())
	here.awaitShovel(admin.LinkRunning, "")
	release, c := holdUp(t, &haul.homeward), here.client()
	for range 6 {
		c.send("", "in", amqp.Publishing{Body: make([]byte, 5<<20)})
	}
	there.awaitHolding("out", 3)
	equal(t, "most of what is beyond 16 MiB stays in the queue", here.queue("/", "in").MessagesReady > 0, true)
	release()
	there.awaitHolding("out", 6)
}

func TestAShovelToAQueueSendsNoCopiesToOthers(t *testing.T) {
	t.Parallel()
	here, there := startNamed(t, "here"), startNamed(t, "there")
	c := here.client()
	c.declare("in")
	there.client().declare("other")
	here.setShovel(fromInToOut, "amqp://", there.uri())
	here.awaitShovel(admin.LinkRunning, "")
	must(there.DeleteQueue(t.Context(), "/", "out", admin.DeleteConditions{})) // a copy would hide that it is missing
	c.send("", "in", amqp.Publishing{Headers: amqp.Table{"CC": []any{"other"}}})
	here.awaitHolding("in", 0)
	equal(t, "in out and other", fmt.Sprint(there.holds("out"), there.holds("other")), "1 0")
	equal(t, "headers", fmt.Sprint(there.client().get("out").Headers), "map[x-original-cc:[other]]")
}

func TestAShovelDeletesItselfWhenItHasMovedEnough(t *testing.T) {
	t.Parallel()
	s := startNamed(t, "here")
	s.declareFilled("in", 30)
	for _, step := range []struct {
		after string
		left  int
	}{{"0", 30}, {"6", 24}, {"6", 18}, {`"queue-length"`, 0}} {
		s.setShovel(fromInToOut+`, "src-prefetch-count": 5, "src-delete-after": %s`, "amqp://", "amqp://", step.after)
		eventually(t, "it is gone", func() bool { return len(must(s.Parameters(t.Context(), "/"))) == 0 })
		equal(t, "left", s.holds("in"), step.left)
		equal(t, "moved", s.holds("out"), 30-step.left)
	}
}

// BenchmarkShovelOverADistance pushes and pulls messages of 1 KiB across a round trip of 100 ms.
func BenchmarkShovelOverADistance(b *testing.B) {
	for _, way := range []string{"push", "pull"} {
		for _, prefetch := range []int{1000, 5000} {
			b.Run(fmt.Sprint(way, "/prefetch=", prefetch), func(b *testing.B) {
				from, to := startNamed(b, "from"), startNamed(b, "to")
				runner, haul := from, startLongHaul(b, to.address)
				uris := []any{"amqp://", haul.uri(), prefetch}
				if way == "pull" {
					haul.aim(from.address)
					runner, uris = to, []any{haul.uri(), "amqp://", prefetch}
				}
				runner.setShovel(fromInToOut+`, "src-prefetch-count": %d`, uris...)
				runner.awaitShovel(admin.LinkRunning, "")
				haul.delay.Store(int64(50 * time.Millisecond))
				c, m := from.client(), amqp.Publishing{Body: make([]byte, 1024)}
				releases := []func(){holdUp(b, &haul.outward), holdUp(b, &haul.homeward)}
				for range b.N - 1 {
					check(c.Publish("", "in", false, false, m))
				}
				c.send("", "in", m)
				b.ResetTimer()
				releases[0]()
				releases[1]()
				for from.holds("in") > 0 {
					time.Sleep(10 * time.Millisecond)
				}
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msg/s")
				b.StopTimer()
			})
		}
	}
}

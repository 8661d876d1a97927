package broker_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/internal/wire"
)

func TestConfiguredLimits(t *testing.T) {
	s := startSite(t, broker.Config{FrameMax: 4096, ChannelMax: 3, MaxMessageBytes: 10_000, MaxConnections: 1, Heartbeat: 7 * time.Second})
	c := s.client()
	tuned := c.connection.Config
	equal(t, "the tuning", fmt.Sprint(tuned.FrameSize, tuned.ChannelMax, tuned.Heartbeat), "4096 3 7s")
	c.declare("q")
	c.send("", "q", amqp.Publishing{Body: make([]byte, 10_000)})
	equal(t, "the largest body", len(c.get("q").Body), 10_000)
	equal(t, "a larger one", c.verdict(func(c client) error {
		return c.Publish("", "q", false, false, amqp.Publishing{Body: make([]byte, 10_001)})
	}),
		"406 PRECONDITION_FAILED - message size 10001 is larger than configured max size 10000")

	for want, tuning := range map[string]wire.ConnectionTuneOk{
		"connection refused: node connection limit (1) is reached":                    {},
		"negotiated frame_max = 4097 is higher than the maximum allowed value (4096)": {FrameMax: 4097},
		"negotiated frame_max = 4095 is lower than the minimum allowed value (4096)":  {FrameMax: 4095},
		"negotiated channel_max = 4 is higher than the maximum allowed value (3)":     {ChannelMax: 4},
	} {
		r := s.greeted()
		r.out.Method(0, &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00guest"})
		await[*wire.ConnectionTune](r)
		r.out.Method(0, &tuning)
		r.out.Method(0, &wire.ConnectionOpen{VirtualHost: "/"})
		equal(t, "the refusal", await[*wire.ConnectionClose](r).ReplyText, "NOT_ALLOWED - "+want)
	}
	equal(t, "the first client", c.verdict(declaring("q", nil)), "ok")
	check(c.connection.Close())
	eventually(t, "its place is free", func() bool { return errorOf(s.tryLogIn("guest", "guest", "/")) == nil })
}

// greeted returns a client that has got as far as connection.start.
func (s site) greeted() *raw {
	r := &raw{t: s.t, socket: must(net.Dial("tcp", s.address))}
	s.t.Cleanup(func() { _ = r.socket.Close() })
	check(r.socket.SetDeadline(time.Now().Add(patience)))
	r.frames = wire.NewReader(r.socket, rawFrameMax)
	must(io.WriteString(r.socket, wire.ProtocolHeader))
	await[*wire.ConnectionStart](r)
	return r
}

func TestSettingsOutOfRangeAreNamed(t *testing.T) {
	for want, cfg := range map[string]broker.Config{
		"frame_max is 100: make it at least 4096":     {FrameMax: 100},
		"channel_max is 70000: make it at most 65535": {ChannelMax: 70_000},
		"use distinguished_name or common_name":       {CertificateLoginFrom: "email"},
		"name is 256: make it at most 255":            {DefaultUser: strings.Repeat("u", 256)},
		"nobody could log in":                         {NoPasswordLogin: true},
		"<nil>":                                       {Heartbeat: -1, ConsumerTimeout: -1},
	} {
		if got := fmt.Sprint(cfg.Check()); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAHandshakeIsLimitedInTimeAndSize(t *testing.T) {
	slow := must(net.Dial("tcp", startSite(t, broker.Config{HandshakeTimeout: 50 * time.Millisecond}).address))
	defer slow.Close()
	check(slow.SetDeadline(time.Now().Add(5 * time.Second))) // less than the default
	equal(t, "hung up on", errors.Is(errorOf(slow.Read(make([]byte, 1))), io.EOF), true)

	r := startSite(t, broker.Config{}).greeted()
	r.out.Method(0, &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: strings.Repeat("x", 8<<10)})
	equal(t, "a large frame", await[*wire.ConnectionClose](r).ReplyCode, wire.FrameError)
}

func TestATableThatNestsTooDeepEndsOnlyItsConnection(t *testing.T) {
	s := startSite(t, broker.Config{})
	bystander, r, table := s.client(), s.raw(0), wire.Table{}
	for range wire.MaxTableDepth {
		table = wire.Table{"t": table}
	}
	equal(t, "the code", call[*wire.ConnectionClose](r, &wire.QueueDeclare{Arguments: table}).ReplyCode, wire.FrameError)
	bystander.declare("q")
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

func TestAPublisherIsNotReadWhileNothingCommits(t *testing.T) {
	p := startPair(t)
	p.active.client().declare("q")
	r := p.active.raw(0)
	p.cut()
	r.flood("q")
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
		r.out.Body(uint16(id), body(id)[bodyBytes-1:], rawFrameMax)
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

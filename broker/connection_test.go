package broker_test

import (
	"errors"
	"fmt"
	"io"
	"net"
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

func TestAnotherProtocolIsToldOurs(t *testing.T) {
	socket := must(net.Dial("tcp", start(t).address))
	defer socket.Close()
	check(socket.SetDeadline(time.Now().Add(patience)))
	must(io.WriteString(socket, "AMQP\x00\x01\x00\x00"))
	equal(t, "the answer", string(must(io.ReadAll(socket))), wire.ProtocolHeader)
}

func TestASilentClientGetsHeartbeatsAndIsDropped(t *testing.T) {
	t.Parallel()
	r := start(t).raw(1)
	equal(t, "the frame", must(r.frames.Next()).Type, wire.FrameHeartbeat)
	if _, err := r.method(); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestAClientMayStillWriteAfterItsCloseOk(t *testing.T) {
	r := start(t).raw(0)
	r.out.Method(0, &wire.ConnectionClose{})
	await[*wire.ConnectionCloseOk](r)
	for range 100 { // more than the kernel would take for a closed socket
		r.publish(&wire.BasicPublish{}, make([]byte, 100<<10))
		r.flush()
	}
}

func TestTheProductNameAndARenewedSecret(t *testing.T) {
	equal(t, "the default", startSite(t, broker.Config{}).dial().Properties["product"], "Warren")
	connection := startSite(t, broker.Config{Product: "RabbitMQ"}).dial()
	equal(t, "as set", connection.Properties["product"], "RabbitMQ")
	equal(t, "the version that goes with it", connection.Properties["version"], "3.13.7")
	check(connection.UpdateSecret("new", "it is time"))
	must(connection.Channel())
}

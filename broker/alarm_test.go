package broker_test

import (
	"errors"
	"net"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/internal/wire"
)

func TestAnAlarmBlocksPublishersAndNotConsumers(t *testing.T) {
	s := startSite(t, broker.Config{})
	publisher, consumer := s.client(), s.client()
	publisher.declare("q")
	publisher.fill("q", 3)
	notices := publisher.connection.NotifyBlocked(make(chan amqp.Blocking, 2))
	s.service.SetAlarm("an earlier reason")
	s.service.SetAlarm("low on memory")
	held := must(publisher.PublishWithDeferredConfirm("", "q", false, false, numbered(3)))
	equal(t, "the notice", receive(t, notices), amqp.Blocking{Active: true, Reason: "low on memory"})

	deliveries := consumer.consume("q", 1)
	for range 3 {
		check(receive(t, deliveries).Ack(false))
	}
	eventually(t, "the queue is empty", func() bool { return s.queue("/", "q").Messages == 0 })
	states := map[string]int{}
	for _, c := range s.connections() {
		states[c.State]++
	}
	equal(t, "the states", asJSON(states), `{"blocked":1,"blocking":1}`)
	equal(t, "confirmed during the alarm", held.Acked(), false)

	s.service.SetAlarm("")
	equal(t, "the notice", receive(t, notices), amqp.Blocking{})
	equal(t, "confirmed after it", publisher.confirmed(held), true)
	equal(t, "the message", number(receive(t, deliveries)), 3)
}

func TestALongReasonForAnAlarmIsCutBetweenCharacters(t *testing.T) {
	s := startSite(t, broker.Config{})
	c := s.client()
	notices := c.connection.NotifyBlocked(make(chan amqp.Blocking, 2))
	s.service.SetAlarm(strings.Repeat("é", 200))
	c.post("q", "held")
	equal(t, "the reason", receive(t, notices).Reason, strings.Repeat("é", 127))
	s.service.SetAlarm("")
}

func TestAPublisherThatWaitsForAConfirmIsToldOfAnAlarm(t *testing.T) {
	p := startPair(t)
	c := p.active.client()
	c.declare("q")
	notices := c.connection.NotifyBlocked(make(chan amqp.Blocking, 2))
	end := p.active.volume.Status().End
	p.cut()
	held := must(c.PublishWithDeferredConfirm("", "q", false, false, numbered(0)))
	eventually(t, "the message is written", func() bool { return p.active.volume.Status().End > end })
	p.active.service.SetAlarm("too few copies")
	equal(t, "the notice", receive(t, notices), amqp.Blocking{Active: true, Reason: "too few copies"})

	link(p.active, p.passive)
	p.active.service.SetAlarm("")
	equal(t, "the notice", receive(t, notices), amqp.Blocking{})
	equal(t, "confirmed", c.confirmed(held), true)
}

func TestABlockedClientIsNotDroppedForItsSilence(t *testing.T) {
	t.Parallel()
	s := startSite(t, broker.Config{})
	r := s.raw(1)
	call[*wire.ConfirmSelectOk](r, &wire.ConfirmSelect{})
	s.service.SetAlarm("low on disk")
	r.publish(&wire.BasicPublish{}, nil)
	r.flush()
	for range 12 { // three a second, so twice the silence that is allowed
		equal(t, "the frame", must(r.frames.Next()).Type, wire.FrameHeartbeat)
	}
	s.service.SetAlarm("")
	await[*wire.BasicAck](r) // and no notices, since it did not ask for them
}

func TestABlockedClientThatHasGoneIsNoticed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		heartbeat uint16
		leave     func(*testing.T, *raw)
	}{
		"with its goodbye stuck behind publishes": {0, func(_ *testing.T, r *raw) {
			r.publishUntilUnread(&wire.BasicPublish{RoutingKey: []byte("q")})
			check(r.socket.Close())
		}},
		"with its host dead": {1, func(t *testing.T, r *raw) { deafen(t, r.socket) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startSite(t, broker.Config{})
			r := s.raw(c.heartbeat)
			call[*wire.QueueDeclareOk](r, &wire.QueueDeclare{Queue: "q", Exclusive: true})
			s.service.SetAlarm("low on disk")
			r.publish(&wire.BasicPublish{}, nil)
			r.flush()
			eventually(t, "it is blocked", func() bool { return s.connections()[0].State == "blocked" })
			c.leave(t, r)
			eventually(t, "its exclusive queue goes", func() bool { return len(must(s.Queues(t.Context(), ""))) == 0 })
		})
	}
}

// deafen has the kernel drop every packet for this one socket, unanswered.
func deafen(t *testing.T, socket net.Conn) {
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	var err error
	check(must(socket.(*net.TCPConn).SyscallConn()).Control(func(fd uintptr) {
		err = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll)
	}))
	if errors.Is(err, unix.EPERM) {
		t.Skip("on this kernel, a filter on a TCP socket needs root")
	}
	check(err)
}

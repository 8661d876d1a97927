package broker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/wire"
)

func TestDefinitionsSurviveATakeoverAndARestart(t *testing.T) {
	p, ctx := startPair(t), t.Context()
	s := operate(p.active)
	for _, name := range []string{"kept", "gone"} {
		s.enrol(name, name, ".*", "^(x|amq.topic)$", ".*")
		check(s.PutVhost(ctx, admin.Vhost{Name: name, Description: "a shop", Tags: []string{"live"}, DefaultQueueType: "quorum"}))
		check(s.SetUserTags(ctx, name, []string{"monitoring"}))
		check(s.SetPermission(ctx, admin.Permission{User: name, Vhost: "/"}))
		check(s.SetTopicPermission(ctx, admin.TopicPermission{User: name, Vhost: name, Exchange: "amq.topic", Write: "^a"}))
		check(s.SetPolicy(ctx, admin.Policy{Vhost: name, Name: "p", Pattern: `^(?!amq\.)`, Priority: -3, Definition: admin.Table{"max-length": 9}}))
		check(s.SetPolicy(ctx, admin.Policy{Vhost: name, Name: "cleared", Definition: admin.Table{"max-length": 1}}))
		check(s.ClearPolicy(ctx, name, "cleared"))
		check(s.SetOperatorPolicy(ctx, admin.Policy{Vhost: name, Name: "p", Definition: admin.Table{"max-length": 2}}))
		check(s.SetVhostLimits(ctx, name, admin.Limits{admin.MaxQueues: 7, admin.MaxConnections: -1}))
		check(s.SetUserLimits(ctx, name, admin.Limits{admin.MaxChannels: 70}))
		check(s.SetGlobalParameter(ctx, admin.GlobalParameter{Name: "owner", Value: []byte(`{"team": 7}`)}))
		c := s.logIn(name, name)
		c.declare("x")
		check(c.ExchangeDeclare("x", "fanout", true, false, false, false, nil))
		check(c.QueueBind("x", "", "x", false, nil))
		c.send("x", "", numbered(0))
	}
	check(s.DeleteVhost(ctx, "gone"))
	check(s.DeleteUser(ctx, "gone"))
	want := s.definitions()
	equal(t, "a trace of the deleted", strings.Contains(want, "gone"), false)

	n := p.failOver()
	equal(t, "after a takeover", operate(n).definitions(), want)
	n.restart(3)
	s = operate(n)
	equal(t, "after a restart", s.definitions(), want)

	c := s.logIn("kept", "kept")
	equal(t, "the permission", c.verdict(publishing("amq.direct", ""))[:3], "403")
	equal(t, "the topic permission", c.verdict(publishing("amq.topic", "b"))[:3], "403")
	for i := 1; i <= 3; i++ {
		c.send("x", "", numbered(i))
	}
	equal(t, "the first that the operator's limit kept", number(c.get("x")), 2)
	equal(t, "the queue's type", s.queue("kept", "x").Type, "quorum")
}

func TestNoOperationReturnsWithoutTheOtherCopy(t *testing.T) {
	p := startPair(t)
	s := operate(p.active)
	p.cut()
	for name, operation := range map[string]func(context.Context) error{
		"a list":    func(ctx context.Context) error { return errorOf(s.Users(ctx)) },
		"a login":   func(ctx context.Context) error { return errorOf(s.Authenticate(ctx, "guest", "guest")) },
		"a refusal": func(ctx context.Context) error { return s.DeleteUser(ctx, "nobody") },
		"a change":  func(ctx context.Context) error { return s.PutVhost(ctx, admin.Vhost{Name: "v"}) },
		"a policy": func(ctx context.Context) error {
			return s.SetPolicy(ctx, admin.Policy{Vhost: "/", Name: "p", Definition: admin.Table{"expires": 1}})
		},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if err := operation(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s returned %v", name, err)
		}
		cancel()
	}
	link(p.active, p.passive)
	must(s.Users(t.Context()))
	check(p.active.service.Drain(t.Context()))
	equal(t, "once drained", fmt.Sprint(s.PutVhost(t.Context(), admin.Vhost{Name: "late"})), "this node is no longer active: ask the one that is")
}

func TestDeletingAUserOrAVhostClosesItsConnections(t *testing.T) {
	s, ctx := startSite(t, broker.Config{}), t.Context()
	s.enrol("ann", "/", ".*", ".*", ".*")
	s.enrol("bob", "shop", ".*", ".*", ".*")
	ann, bob, guest := s.logIn("ann", "/"), s.logIn("bob", "shop"), s.client()
	ann.declare("q")
	ann.fill("q", 2)
	ann.get("q")
	bob.declare("q")
	bob.fill("q", 5)
	must(bob.QueueDeclare("scratch", false, false, true, false, nil))
	annClosed, bobClosed := ann.connectionCloses(), bob.connectionCloses()

	check(s.DeleteUser(ctx, "ann"))
	equal(t, "ready, with what ann held", guest.ready("q"), 2)
	equal(t, "ann hears", closeText(receive(t, annClosed)), "320 CONNECTION_FORCED - user 'ann' is deleted")
	check(s.DeleteVhost(ctx, "shop"))
	equal(t, "bob hears", closeText(receive(t, bobClosed)), "320 CONNECTION_FORCED - vhost 'shop' is deleted")
	equal(t, "connections", len(s.connections()), 1)

	check(s.PutVhost(ctx, admin.Vhost{Name: "shop"}))
	equal(t, "queues in its namesake", len(must(s.Queues(ctx, "shop"))), 0)
	equal(t, "bob is let in", errorOf(s.tryLogIn("bob", "secret", "shop")) == nil, false)
}

func TestDeclarationsThatRaceAVhostsDeletionLeaveNothing(t *testing.T) {
	s := startSite(t, broker.Config{})
	for range 10 {
		s.enrol("app", "shop", "^q", "", "")
		c := s.logIn("app", "shop")
		stop := background(t, func(context.Context) {
			for i := 0; errorOf(c.QueueDeclare(fmt.Sprint("q", i), true, false, false, i%50 > 0, nil)) == nil; {
				i++
			}
		})
		eventually(t, "it declares", func() bool { return len(must(s.Queues(t.Context(), "shop"))) > 0 })
		check(s.DeleteVhost(t.Context(), "shop"))
		stop()
	}
	s.restart(2)
	equal(t, "queues", len(must(operate(s.node).Queues(t.Context(), ""))), 0)
}

func TestLists(t *testing.T) {
	s, ctx := startSite(t, broker.Config{}), t.Context()
	s.enrol("app", "other", ".*", ".*", ".*")
	s.logIn("app", "other").declare("elsewhere")
	connection := must(s.tryDial(amqp.Config{Heartbeat: 30 * time.Second, Properties: amqp.Table{"connection_name": "till"}}))
	c := client{t: t, connection: connection}.sibling()
	must(c.QueueDeclare("q", true, false, true, false, amqp.Table{"odd": []any{math.NaN(), amqp.Decimal{Scale: 1, Value: 25}, []byte("b")}}))
	check(c.ExchangeBind("amq.fanout", "e", "amq.topic", false, nil))
	check(c.QueueBind("q", "k", "amq.direct", false, amqp.Table{"n": 1}))
	c.fill("q", 5)
	check(c.Qos(2, 0, false))
	deliveries := must(c.Consume("q", "tag", false, true, false, false, amqp.Table{"note": "n"}))
	receive(t, deliveries)
	receive(t, deliveries)
	check(must(connection.Channel()).Tx())

	listed := must(s.Connections(ctx, "/"))[0]
	equal(t, "the name", listed.Name, fmt.Sprint(connection.LocalAddr(), " -> ", s.address))
	equal(t, "the connection", fmt.Sprint([]any{listed.User, listed.State, listed.Channels, listed.Timeout, listed.UserProvidedName, listed.PeerHost, listed.ReceivedBytes > 0}),
		"[guest running 2 30 till 127.0.0.1 true]")
	queues := must(s.Queues(ctx, "/"))
	q := queues[0]
	equal(t, "the queue", asJSON([]any{len(queues), q.Node, q.Messages, q.MessagesReady, q.MessagesUnacknowledged, q.Consumers, q.ExclusiveConsumerTag, q.OwnerPID == listed.PID, q.Arguments}),
		`[1,"n1",5,3,2,1,"tag",true,{"odd":["NaN",2.5,"b"]}]`)
	equal(t, "exchanges", len(must(s.Exchanges(ctx, "/"))), 7)
	equal(t, "bindings", fmt.Sprint(must(s.Bindings(ctx, "/"))), "[{ / q queue q map[] q} {amq.direct / q queue k map[n:1] k~N1VD3MwuvkoF} {amq.topic / amq.fanout exchange e map[] e}]")
	channels := must(s.Channels(ctx, "/"))
	ch := channels[0]
	equal(t, "the channels", fmt.Sprint(ch.Name == listed.Name+" (1)", ch.Confirm, ch.ConsumerCount, ch.MessagesUnacknowledged, ch.PrefetchCount, ch.Transactional, channels[1].Transactional),
		"true true 1 2 2 false true")
	consumer := must(s.Consumers(ctx, "/"))[0]
	equal(t, "the consumer", asJSON([]any{consumer.ConsumerTag, consumer.Queue.Name, consumer.Channel.PID == ch.PID, consumer.AckRequired, consumer.PrefetchCount, consumer.Active, consumer.Arguments}),
		`["tag","q",true,true,2,true,{"note":"n"}]`)
}

func TestPurgingAndDeletingAQueue(t *testing.T) {
	s, ctx := startSite(t, broker.Config{}), t.Context()
	c := s.client()
	c.declare("q", "purged")
	c.fill("purged", 3)
	equal(t, "purged", must(s.PurgeQueue(ctx, "/", "purged")), 3)
	c.fill("q", 3)
	cancelled := c.NotifyCancel(make(chan string, 1))
	receive(t, c.consume("q", 1))
	failsWith(t, errorOf(s.DeleteQueue(ctx, "/", "q", admin.DeleteConditions{IfEmpty: true})), admin.ErrRefused, "not empty")
	failsWith(t, errorOf(s.DeleteQueue(ctx, "/", "q", admin.DeleteConditions{IfUnused: true})), admin.ErrRefused, "in use")
	equal(t, "deleted", must(s.DeleteQueue(ctx, "/", "q", admin.DeleteConditions{})), 2)
	receive(t, cancelled)
	s.restart(2)
	c = s.client()
	equal(t, "it exists", c.exists("q"), false)
	equal(t, "left", c.ready("purged"), 0)
}

func TestAQueueIsNotEmptyWhileItHoldsAnyMessage(t *testing.T) {
	s, ctx := startSite(t, broker.Config{}), t.Context()
	c := s.client()
	c.declareWith("q", deadLetteringTo("late", amqp.Table{"x-queue-type": "quorum", "x-overflow": "reject-publish", "x-dead-letter-strategy": "at-least-once"}))
	c.fill("q", 1)
	held := c.get("q")
	failsWith(t, errorOf(s.DeleteQueue(ctx, "/", "q", admin.DeleteConditions{IfEmpty: true})), admin.ErrRefused, "not empty")

	check(held.Reject(false)) // it is kept, with nowhere to go
	equal(t, "ready", c.ready("q"), 0)
	failsWith(t, errorOf(s.DeleteQueue(ctx, "/", "q", admin.DeleteConditions{IfEmpty: true})), admin.ErrRefused, "not empty")
	eventually(t, "it is counted", func() bool { return s.queue("/", "q").Messages == 1 })
}

func TestAClosedConnectionHearsWhyThoughItIsStillSending(t *testing.T) {
	s := startSite(t, broker.Config{})
	r := s.raw(0)
	check(s.CloseConnection(t.Context(), s.connections()[0].PID, "go away"))
	for range 64 {
		r.publish(&wire.BasicPublish{}, make([]byte, 64<<10))
	}
	equal(t, "the reason", await[*wire.ConnectionClose](r).ReplyText, "CONNECTION_FORCED - go away")
}

func TestAClosedPublisherIsNotAccusedOfLackingRights(t *testing.T) {
	var log strings.Builder
	s := startSite(t, broker.Config{Log: slog.New(slog.NewTextHandler(&log, nil))})
	for range 20 {
		r := s.raw(0)
		for range 20_000 {
			r.publish(&wire.BasicPublish{}, nil)
		}
		r.flush()
		check(s.service.Disconnect(t.Context(), "go away"))
		await[*wire.ConnectionClose](r)
		_ = r.socket.Close()
	}
	s.service.Close("")
	equal(t, "refusals in the log", strings.Count(log.String(), "ACCESS_REFUSED"), 0)
}

func TestBadRequestsChangeNothing(t *testing.T) {
	s, ctx := startSite(t, broker.Config{}), t.Context()
	before := s.definitions()
	failsWith(t, s.AddUser(ctx, admin.User{Name: "guest"}), admin.ErrExists, "user 'guest' already exists")
	failsWith(t, s.AddUser(ctx, admin.User{}), admin.ErrInvalid, "1 to 255 bytes")
	failsWith(t, s.SetPassword(ctx, "guest", admin.Password{Hash: []byte("plain text")}), admin.ErrInvalid, "has 10 bytes")
	failsWith(t, s.SetPassword(ctx, "guest", admin.Password{Algorithm: "bcrypt"}), admin.ErrInvalid, "unknown hashing algorithm")
	failsWith(t, s.SetUserTags(ctx, "nobody", nil), admin.ErrNotFound, "no user 'nobody'")
	failsWith(t, s.PutVhost(ctx, admin.Vhost{Name: strings.Repeat("v", 256)}), admin.ErrInvalid, "1 to 255 bytes")
	failsWith(t, s.PutVhost(ctx, admin.Vhost{Name: "v", Description: strings.Repeat("d", 2<<20)}), admin.ErrInvalid, "the limit is")
	failsWith(t, s.PutVhost(ctx, admin.Vhost{Name: "v", DefaultQueueType: "stream"}), admin.ErrInvalid, "use classic or quorum")
	failsWith(t, s.DeleteVhost(ctx, "v"), admin.ErrNotFound, "no vhost 'v'")
	failsWith(t, s.SetPermission(ctx, admin.Permission{User: "guest", Vhost: "v"}), admin.ErrNotFound, "no vhost 'v'")
	failsWith(t, s.SetPermission(ctx, admin.Permission{User: "guest", Vhost: "/", Read: "*"}), admin.ErrInvalid, "the read pattern")
	failsWith(t, s.SetTopicPermission(ctx, admin.TopicPermission{User: "guest", Vhost: "/", Exchange: "x", Write: "("}), admin.ErrInvalid, "the write pattern")
	failsWith(t, s.SetPolicy(ctx, admin.Policy{Vhost: "/", Name: "p", Definition: admin.Table{"max-length": -1}}), admin.ErrInvalid, "policy 'p': max-length is -1")
	failsWith(t, s.ClearOperatorPolicy(ctx, "/", "p"), admin.ErrNotFound, "no policy 'p'")
	failsWith(t, errorOf(s.Queues(ctx, "v")), admin.ErrNotFound, "no vhost 'v'")
	failsWith(t, errorOf(s.PurgeQueue(ctx, "/", "q")), admin.ErrNotFound, "no queue 'q'")
	failsWith(t, s.CloseConnection(ctx, "", ""), admin.ErrNotFound, "no connection")
	equal(t, "the definitions", s.definitions(), before)
}

package broker_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

func TestAnOperatorDeclaresAndBindsAsAClientWould(t *testing.T) {
	s, ctx := startSite(t, broker.Config{}), t.Context()
	root := s.As(admin.Unrestricted)
	x := admin.Exchange{Vhost: "/", Name: "x", Type: "headers", Durable: true}
	q := admin.QueueDeclaration{Vhost: "/", Name: "q", Durable: true, Arguments: admin.Table{"x-max-length": 1000.0}}
	for _, first := range []bool{true, false} {
		equal(t, "a new exchange", must(root.DeclareExchange(ctx, x)), first)
		equal(t, "a new queue", must(root.DeclareQueue(ctx, q)), first)
	}
	equal(t, "a client's declaration", s.client().verdict(declaring("q", amqp.Table{"x-max-length": int32(1000)})), "ok")
	x.Type, q.Durable = "topic", false
	failsWith(t, errorOf(root.DeclareExchange(ctx, x)), admin.ErrInvalid, "inequivalent arg 'type'")
	failsWith(t, errorOf(root.DeclareQueue(ctx, q)), admin.ErrInvalid, "inequivalent arg 'durable'")

	deep := admin.Table{}
	for range 40 {
		deep = admin.Table{"a": deep}
	}
	for text, bad := range map[string]admin.QueueDeclaration{
		"1 to 255 bytes": {Name: "\n"},
		"nest more than": {Name: "deep", Arguments: deep},
		"take more than": {Name: "big", Arguments: admin.Table{"a": strings.Repeat("a", 1<<20)}},
	} {
		bad.Vhost = "/"
		failsWith(t, errorOf(root.DeclareQueue(ctx, bad)), admin.ErrInvalid, text)
	}

	b := admin.Binding{Vhost: "/", Source: "x", Destination: "q", DestinationType: "queue"}
	equal(t, "the key of a bare binding", must(root.Bind(ctx, b)), "~")
	b.RoutingKey = "a b.#~"
	equal(t, "the key of a plain binding", must(root.Bind(ctx, b)), "a+b.%23%7E")
	check(s.client().QueueBind("q", "", "x", false, amqp.Table{"raw": []byte{0xff}})) // which JSON cannot name
	equal(t, "listed connections", len(s.connections()), 2)
	for _, listed := range must(s.Bindings(ctx, "/"))[1:] {
		check(root.Unbind(ctx, listed))
		failsWith(t, root.Unbind(ctx, listed), admin.ErrNotFound, "no binding")
	}
	equal(t, "bindings left", len(must(s.Bindings(ctx, "/"))), 1)
	b.Destination, b.DestinationType = "amq.direct", "exchange"
	must(root.Bind(ctx, b))
	failsWith(t, root.DeleteExchange(ctx, "/", "x", true), admin.ErrInvalid, "in use")
	check(root.DeleteExchange(ctx, "/", "x", false))
	failsWith(t, root.DeleteExchange(ctx, "/", "x", false), admin.ErrNotFound, "no exchange 'x'")
}

func TestAnOperatorIsHeldToTheUsersPermissions(t *testing.T) {
	s, ctx := startSite(t, broker.Config{}), t.Context()
	s.enrol("ann", "shop", "^ann", "^(ann|amq.topic)", "^ann")
	check(s.SetTopicPermission(ctx, admin.TopicPermission{User: "ann", Vhost: "shop", Exchange: "amq.topic", Write: "^a"}))
	must(s.As(admin.Unrestricted).DeclareQueue(ctx, admin.QueueDeclaration{Vhost: "shop", Name: "bob"}))
	ann := s.As("ann")
	must(ann.DeclareQueue(ctx, admin.QueueDeclaration{Vhost: "shop", Name: "ann"}))
	for text, err := range map[string]error{
		"access to vhost '/' refused":      errorOf(ann.DeclareQueue(ctx, admin.QueueDeclaration{Vhost: "/", Name: "ann"})),
		"configure access to exchange 'b'": errorOf(ann.DeclareExchange(ctx, admin.Exchange{Vhost: "shop", Name: "b", Type: "direct"})),
		"configure access to queue 'bob'":  errorOf(ann.DeleteQueue(ctx, "shop", "bob", admin.DeleteConditions{})),
		"read access to queue 'bob'":       errorOf(ann.PurgeQueue(ctx, "shop", "bob")),
		"read access to queue 'bob' in":    errorOf(ann.Get(ctx, "shop", "bob", admin.GetOptions{Count: 1, AckMode: admin.AckRequeue})),
		"read access to exchange":          errorOf(ann.Bind(ctx, admin.Binding{Vhost: "shop", Source: "amq.topic", Destination: "ann", DestinationType: "queue"})),
		"exchange 'amq.default'":           errorOf(ann.Publish(ctx, "shop", admin.Message{RoutingKey: "ann"})),
		"write access to topic 'b'":        errorOf(ann.Publish(ctx, "shop", admin.Message{Exchange: "amq.topic", RoutingKey: "b"})),
	} {
		failsWith(t, err, admin.ErrNotAuthorised, text)
	}
	m := admin.Message{Exchange: "amq.topic", RoutingKey: "a", Properties: admin.Properties{UserID: new("bob")}}
	failsWith(t, errorOf(ann.Publish(ctx, "shop", m)), admin.ErrInvalid, "user_id property set to 'bob'")
	m.Properties.UserID = new("ann")
	equal(t, "routed", must(ann.Publish(ctx, "shop", m)), false)
	s.service.SetAlarm("low on disk")
	failsWith(t, errorOf(ann.Publish(ctx, "shop", m)), admin.ErrRefused, "low on disk")
}

func TestAnOperatorPublishesAndGetsWhereverTheQueueIs(t *testing.T) {
	c, ctx := startActiveActive(t, 3, traits{}), t.Context()
	lone := operate(start(t))
	for _, b := range []admin.Broker{lone.Broker, c.admin()} {
		root := b.As(admin.Unrestricted)
		must(root.DeclareQueue(ctx, admin.QueueDeclaration{Vhost: "/", Name: "dead", Durable: true, Arguments: admin.Table{"x-max-length": 1, "x-overflow": "reject-publish"}}))
		must(root.DeclareQueue(ctx, admin.QueueDeclaration{Vhost: "/", Name: "q", Durable: true, Node: "rabbit@n2", Arguments: admin.Table{
			"x-queue-type": "quorum", "x-delivery-limit": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead",
		}}))
		large := make([]byte, 400<<10)
		rand.Read(large)
		properties := admin.Properties{MessageID: new(""), Priority: 3, Headers: admin.Table{"n": 1, "list": []any{"a", 1.5}}}
		for _, body := range [][]byte{large, []byte("second"), nil} {
			equal(t, "routed", must(root.Publish(ctx, "/", admin.Message{RoutingKey: "q", Properties: properties, Body: body})), true)
		}
		get := func(queue string, count int, mode admin.AckMode, truncate *uint64) []admin.Fetched {
			return must(root.Get(ctx, "/", queue, admin.GetOptions{Count: count, AckMode: mode, Truncate: truncate}))
		}
		for i, mode := range []admin.AckMode{admin.AckRequeue, admin.RejectRequeue, admin.AckRequeue} { // more often than the delivery limit
			all := get("q", 9, mode, nil)
			equal(t, "messages", len(all), 3)
			equal(t, "the body", bytes.Equal(all[0].Body, large), true)
			equal(t, "the properties", asJSON(all[1].Properties), asJSON(properties))
			equal(t, "the rest", fmt.Sprint(all[0].Remaining, all[0].Redelivered), fmt.Sprint(2, i > 0))
		}
		cut := get("q", 1, admin.AckRemove, new(uint64(5)))[0]
		equal(t, "a truncated body", fmt.Sprintf("%x %d", cut.Body, cut.BodyBytes), fmt.Sprintf("%x %d", large[:5], len(large)))
		equal(t, "the rejected one", string(get("q", 1, admin.RejectRemove, nil)[0].Body), "second")
		eventually(t, "it is dead-lettered", func() bool { return len(get("dead", 1, admin.AckRequeue, nil)) == 1 })
		equal(t, "messages left", len(get("q", 9, admin.AckRequeue, nil)), 1)
		failsWith(t, errorOf(root.Publish(ctx, "/", admin.Message{RoutingKey: "dead"})), admin.ErrRefused, "full")
		failsWith(t, errorOf(root.Publish(ctx, "/", admin.Message{Exchange: "none", Body: large})), admin.ErrNotFound, "no exchange 'none'")
		equal(t, "routed", must(root.Publish(ctx, "/", admin.Message{RoutingKey: "none", Body: large})), false)
	}
	equal(t, "the master", c.queue("q").Node, "n2")
}

func TestAGetRemovesNothingThatItDoesNotReturn(t *testing.T) {
	const count = 50
	s, one := startSite(t, broker.Config{}), admin.GetOptions{Count: 1, AckMode: admin.AckRemove}
	c, root := s.client(), s.As(admin.Unrestricted)
	c.declare("q")
	c.fill("q", count)
	hurried, cancel := context.WithTimeout(t.Context(), 2900*time.Millisecond) // a get that removes needs 3 s
	defer cancel()
	equal(t, "a get with little time fails", errorOf(root.Get(hurried, "/", "q", one)) != nil, true)
	eventually(t, "it has left them all", func() bool { return c.ready("q") == count })

	seen, drained := map[string]bool{}, make(chan error, 1)
	note := func(fetched []admin.Fetched, err error) error {
		for _, m := range fetched {
			seen[string(m.Body)] = true
		}
		return err
	}
	go func() {
		for c.ready("q") > count-5 {
			time.Sleep(time.Millisecond)
		}
		drained <- s.service.Drain(t.Context())
	}()
	for err := error(nil); err == nil; {
		err = note(root.Get(t.Context(), "/", "q", one))
	}
	check(receive(t, drained))
	s.restart(2)
	check(note(s.service.Admin().As(admin.Unrestricted).Get(t.Context(), "/", "q", admin.GetOptions{Count: count, AckMode: admin.AckRequeue})))
	equal(t, "messages returned or kept", len(seen), count)
}

package compat

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"reflect"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/compat/internal/frames"
	"github.com/warrenmq/warren/test/internal/lab"
)

const (
	application, applicationsPassword = "shopkeeper", "sëcret of the shop"
	// feedWindow is how many messages a feed has unconfirmed.
	feedWindow = 500
)

// feed is a queue whose every message follows from its number.
type feed struct {
	vhost, queue string
	arguments    frames.Table
	autoDelete   bool
	// bigEvery gives so many messages one with a body of several frames.
	bigEvery int
	sent     int
}

func (f *feed) priorities() int {
	if f.arguments["x-max-priority"] != nil {
		return 3
	}
	return 1
}

// message has every property, and a header of each type.
func (f *feed) message(n int) (exchange, key string, _ amqp.Publishing) {
	body := bytes.Repeat([]byte{byte(n), 0xCE}, n%100)
	if f.bigEvery > 0 && n%f.bigEvery == 1 {
		body = bytes.Repeat([]byte{byte(n), 1, 2}, 100<<10)
	}
	exchange, key = "events", f.queue+"."+strconv.Itoa(n)
	if n%3 == 0 {
		exchange, key = "", f.queue
	}
	return exchange, key, amqp.Publishing{
		Headers: amqp.Table{
			"CC": []any{"nowhere"}, "text": "größe", "bytes": []byte{0, 255}, "flag": true, "void": nil, "when": time.Unix(1_700_000_000, 0),
			"i8": int8(-n), "i16": int16(n), "i32": int32(n), "i64": int64(n) << 32, "f32": float32(0.5), "f64": 0.1, "price": amqp.Decimal{Scale: 2, Value: 999},
			"nested": amqp.Table{"list": []any{int32(1), "two"}},
		},
		ContentType: "application/x-thing", ContentEncoding: "identity", DeliveryMode: amqp.Persistent, Priority: uint8(n % f.priorities()),
		CorrelationId: "c" + strconv.Itoa(n), ReplyTo: "answers", Expiration: "86400000", MessageId: strconv.Itoa(n),
		Timestamp: time.Unix(int64(1_600_000_000+n), 0), Type: "order", UserId: application, AppId: "shop", Body: body,
	}
}

// definitionsOf returns a file with the feeds, all mirrored, and with more.
func definitionsOf(t *testing.T, feeds []*feed, more map[string][]frames.Table) string {
	file, seen := more, map[string]bool{}
	add := func(section string, item frames.Table) { file[section] = append(file[section], item) }
	add("users", frames.Table{"name": application, "password": applicationsPassword, "tags": ""})
	for _, f := range feeds {
		if !seen[f.vhost] {
			seen[f.vhost] = true
			add("vhosts", frames.Table{"name": f.vhost})
			add("exchanges", frames.Table{"vhost": f.vhost, "name": "events", "type": "topic", "durable": true, "auto_delete": false, "arguments": frames.Table{}})
			add("policies", frames.Table{"vhost": f.vhost, "name": "ha", "pattern": `^(?!amq\.).*`, "apply-to": "queues", "priority": 0, "definition": frames.Table{"ha-mode": "all", "ha-sync-mode": "automatic"}})
			for _, user := range []string{application, lab.User} {
				add("permissions", frames.Table{"vhost": f.vhost, "user": user, "configure": ".*", "write": ".*", "read": ".*"})
			}
		}
		if f.arguments == nil {
			f.arguments = frames.Table{}
		}
		add("queues", frames.Table{"vhost": f.vhost, "name": f.queue, "durable": true, "auto_delete": f.autoDelete, "arguments": f.arguments})
		add("bindings", frames.Table{"vhost": f.vhost, "source": "events", "destination": f.queue, "destination_type": "queue", "routing_key": f.queue + ".*", "arguments": frames.Table{}})
	}
	text, err := json.Marshal(file)
	must(t, err)
	return string(text)
}

type dialer func(context.Context) (net.Conn, error)

// logIn connects as the application, until the test ends or the function that it returns is called.
func (dial dialer) logIn(t *testing.T, vhost string) (*amqp.Channel, func()) {
	t.Helper()
	conn, err := amqp.DialConfig("amqp://broker", amqp.Config{
		Vhost: vhost, SASL: []amqp.Authentication{&amqp.PlainAuth{Username: application, Password: applicationsPassword}},
		Dial: func(string, string) (net.Conn, error) { return dial(t.Context()) },
	})
	must(t, err)
	hangUp := func() { _ = conn.Close() }
	t.Cleanup(hangUp)
	ch, err := conn.Channel()
	must(t, err)
	must(t, ch.Confirm(false))
	return ch, hangUp
}

// send returns once so many more are confirmed.
func (f *feed) send(ch *amqp.Channel, count int) error {
	for count > 0 {
		var window []*amqp.DeferredConfirmation
		for ; count > 0 && len(window) < feedWindow; count-- {
			exchange, key, message := f.message(f.sent + len(window))
			confirmation, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, message)
			if err != nil {
				return err
			}
			window = append(window, confirmation)
		}
		for _, confirmation := range window {
			if !confirmation.Wait() {
				return fmt.Errorf("message %d of %s was not confirmed", f.sent, f.queue)
			}
			f.sent++
		}
	}
	return nil
}

func (f *feed) count(t *testing.T, ch *amqp.Channel) amqp.Queue {
	t.Helper()
	q, err := ch.QueueDeclarePassive(f.queue, false, false, false, false, nil)
	must(t, err)
	return q
}

// verify empties the queue. Every message must be there as it was sent, and its first copy in its turn among those of its priority.
func (f *feed) verify(t *testing.T, warren dialer) (duplicates int) {
	t.Helper()
	ch, hangUp := warren.logIn(t, f.vhost)
	defer hangUp()
	held := f.count(t, ch).Messages
	deliveries, err := ch.Consume(f.queue, "", true, false, false, false, nil)
	must(t, err)
	step, next := f.priorities(), []int{0, 1, 2}
	for range held {
		var got amqp.Delivery
		select {
		case got = <-deliveries:
		case <-time.After(time.Minute):
		}
		n, err := strconv.Atoi(got.MessageId)
		must(t, err)
		switch due := &next[n%step]; {
		case n < *due:
			duplicates++
		case n > *due:
			t.Fatalf("%s has message %d where %d is due", f.queue, n, *due)
		default:
			*due += step
		}
		if f.arguments["x-queue-type"] == "quorum" {
			delete(got.Headers, "x-delivery-count") // RabbitMQ adds it to any delivery
		}
		exchange, key, want := f.message(n)
		arrived := amqp.Publishing{
			Headers: got.Headers, ContentType: got.ContentType, ContentEncoding: got.ContentEncoding, DeliveryMode: got.DeliveryMode, Priority: got.Priority,
			CorrelationId: got.CorrelationId, ReplyTo: got.ReplyTo, Expiration: got.Expiration, MessageId: got.MessageId,
			Timestamp: got.Timestamp, Type: got.Type, UserId: got.UserId, AppId: got.AppId,
		}
		intact := bytes.Equal(got.Body, want.Body) && got.Exchange == exchange && got.RoutingKey == key
		if want.Body = nil; !intact || !reflect.DeepEqual(arrived, want) {
			t.Fatalf("%s has %+v with %d bytes from %q with the key %q, want %+v", f.queue, arrived, len(got.Body), got.Exchange, got.RoutingKey, want)
		}
	}
	if held-duplicates != f.sent {
		t.Errorf("%s has %d of %d messages", f.queue, held-duplicates, f.sent)
	}
	return duplicates
}

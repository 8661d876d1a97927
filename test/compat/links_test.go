package compat

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/compat/internal/frames"
	"github.com/warrenmq/warren/test/internal/lab"
)

// linkEnd is a broker's virtual host "wan".
type linkEnd struct {
	*amqp.Channel
	// other is the URI by which this broker reaches the other one.
	other string
	// put sets a parameter, or with no component a policy.
	put func(component, name string, value frames.Table)
}

// link has each broker run each kind of link to the other.
func (b *brokers) link(t *testing.T) {
	ctx := t.Context()
	ctl := func(args ...string) string {
		said, err := b.node.Ctl(append(args, "-p", "wan")...)
		must(t, err)
		return said
	}
	ctl("add_vhost", "wan")
	ctl("set_permissions", lab.User, ".*", ".*", ".*")
	must(t, b.rabbit.Request(ctx, http.MethodPut, "vhosts/wan", nil))
	toWarren := func(ctx context.Context) (net.Conn, error) { return dialOn(ctx, b.node) }

	warren := linkEnd{openWAN(t, toWarren), tunnel(t, b.node.Host, b.rabbit.Dial), func(component, name string, value frames.Table) {
		text, _ := json.Marshal(value["definition"])
		if component == "" {
			ctl("set_policy", name, value["pattern"].(string), string(text))
		} else {
			text, _ = json.Marshal(value)
			ctl("set_parameter", component, name, string(text))
		}
	}}
	rabbit := linkEnd{openWAN(t, b.rabbit.Dial), tunnel(t, b.network.Client, toWarren), func(component, name string, value frames.Table) {
		if component == "" {
			must(t, b.rabbit.Request(ctx, http.MethodPut, "policies/wan/"+name, value))
		} else {
			must(t, b.rabbit.Request(ctx, http.MethodPut, "parameters/"+component+"/wan/"+name, frames.Table{"value": value}))
		}
	}}
	for name, ends := range map[string][2]linkEnd{"warren": {warren, rabbit}, "rabbit": {rabbit, warren}} {
		shovelThereAndBack(t, name, ends[0], ends[1])
		ends[0].put("federation-upstream", "other", frames.Table{"uri": ends[0].other, "max-hops": 2})
		ends[0].put("", "fed", frames.Table{"pattern": "^fed", "definition": frames.Table{"federation-upstream-set": "all"}})
		federateQueue(t, "fed.to."+name, ends[0], ends[1])
	}
	b.federateBothWays(t, warren, rabbit)
	if down := ctl("federation_status", "--only-down", "-s"); strings.TrimSpace(down) != "" {
		t.Errorf("these are down:\n%s", down)
	}
	must(t, b.rabbit.Request(ctx, http.MethodDelete, "vhosts/wan", nil))
	ctl("delete_vhost", "wan", "--yes")
}

// tunnel lets a broker that has only loopback reach the other.
func tunnel(t *testing.T, from *lab.Host, dial func(context.Context) (net.Conn, error)) (uri string) {
	listener, err := from.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	pass := func(to, from net.Conn) { _, _ = io.Copy(to, from); _ = to.Close() }
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := dial(t.Context()); err != nil {
				_ = near.Close()
			} else {
				go pass(near, far)
				go pass(far, near)
			}
		}
	}()
	return fmt.Sprintf("amqp://%s:%s@%s/wan", lab.User, lab.Password, listener.Addr())
}

func openWAN(t *testing.T, dial func(context.Context) (net.Conn, error)) *amqp.Channel {
	socket, err := dial(t.Context())
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	connection, err := amqp.Open(socket, amqp.Config{Vhost: "wan", Locale: "en_US", SASL: []amqp.Authentication{&amqp.PlainAuth{Username: lab.User, Password: lab.Password}}})
	must(t, err)
	ch, err := connection.Channel()
	must(t, err)
	return ch
}

func (e linkEnd) declare(t *testing.T, queue string) {
	_, err := e.QueueDeclare(queue, true, false, false, false, nil)
	must(t, err)
}

// consume returns what waits for a queue's next message.
func (e linkEnd) consume(t *testing.T, queue string) (next func() amqp.Delivery) {
	e.declare(t, queue)
	deliveries, err := e.Consume(queue, "", true, false, false, false, nil)
	must(t, err)
	return func() amqp.Delivery {
		t.Helper()
		select {
		case d := <-deliveries:
			return d
		case <-time.After(90 * time.Second):
			t.Fatalf("nothing came to %s", queue)
			return amqp.Delivery{}
		}
	}
}

// shovelThereAndBack has one broker push messages to the other, and pull them from there.
func shovelThereAndBack(t *testing.T, name string, here, there linkEnd) {
	const messages = 200
	headers := amqp.Table{
		"t": true, "b": int8(-1), "B": uint8(2), "s": int16(-3), "u": uint16(4), "I": int32(-5), "i": uint32(6), "l": int64(1) << 60, "f": float32(1.5), "d": 2.5,
		"D": amqp.Decimal{Scale: 2, Value: 7}, "S": "é", "x": []byte{1}, "T": time.Unix(9, 0), "V": nil, "A": []any{int16(1), amqp.Table{"F": "deep"}},
	}
	here.declare(t, name+".out")
	there.declare(t, name+".away")
	for i := range messages {
		must(t, here.Publish("", name+".out", false, false, amqp.Publishing{Headers: headers, DeliveryMode: 2, Priority: 3, UserId: lab.User, MessageId: strconv.Itoa(i)}))
	}
	here.put("shovel", "push", frames.Table{"src-uri": "amqp:///wan", "src-queue": name + ".out", "dest-uri": here.other, "dest-queue": name + ".away"})
	here.put("shovel", "pull", frames.Table{"src-uri": here.other, "src-queue": name + ".away", "dest-uri": "amqp:///wan", "dest-queue": name + ".back"})
	next := here.consume(t, name+".back")
	for i := range messages {
		if d := next(); d.MessageId != strconv.Itoa(i) || d.Priority != 3 || d.DeliveryMode != 2 || d.UserId != lab.User || !reflect.DeepEqual(d.Headers, headers) {
			t.Fatalf("message %d came back from %s's shovels as %+v", i, name, d)
		}
	}
}

func federateQueue(t *testing.T, queue string, down, up linkEnd) {
	up.declare(t, queue)
	must(t, up.Publish("", queue, false, false, amqp.Publishing{}))
	if d := down.consume(t, queue)(); d.Headers["x-original-routing-key"] != queue {
		t.Errorf("%s got %+v", queue, d)
	}
}

// federateBothWays makes a loop, in which each end must get each message once.
func (b *brokers) federateBothWays(t *testing.T, warren, rabbit linkEnd) {
	var nexts []func() amqp.Delivery
	for _, e := range []linkEnd{warren, rabbit} {
		must(t, e.ExchangeDeclare("fed", "topic", true, false, false, false, nil))
		nexts = append(nexts, e.consume(t, "subscriber"))
		must(t, e.QueueBind("subscriber", "news.*", "fed", false, nil))
	}
	awaitBound := func(key string, onWarren, onRabbit int) {
		t.Helper()
		b.network.WaitFor("the bindings to travel", func() bool {
			here, _ := b.node.Ctl("list_bindings", "-p", "wan")
			there, _ := b.rabbit.Export(t.Context())
			return strings.Count(here, key) == onWarren && strings.Count(there, key) == onRabbit
		})
	}
	awaitBound("news.*", 2, 2)
	must(t, warren.QueueBind("subscriber", "gossip", "fed", false, nil))
	awaitBound("gossip", 1, 1)
	must(t, warren.QueueUnbind("subscriber", "gossip", "fed", nil))
	awaitBound("gossip", 0, 0)

	// A copy that went round would come before the messages of a later turn.
	for turn, from := range []linkEnd{warren, rabbit, warren, rabbit, warren} {
		key := fmt.Sprint("news.", turn)
		must(t, from.Publish("fed", key, false, false, amqp.Publishing{}))
		for _, next := range nexts {
			if d := next(); d.RoutingKey != key {
				t.Fatalf("got %+v, want %s", d, key)
			}
		}
	}
}
